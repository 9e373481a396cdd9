#pragma once

#include <functional>
#include <optional>
#include <unordered_map>

#include "chat/jinja/heap.hpp"

// Filters, tests, methods and global functions. What the engine lacks of them, Jinja2 does.
namespace tokenloom::jinja {

// Has Jinja2 do one operation. The request and the answer are JSON, as fallback.cpp describes.
using Fallback = std::function<std::string(std::string request)>;

enum class Family : uint8_t { kFilter, kTest, kMethod, kFunction };

struct Call {
  Heap& heap;
  const Fallback& fallback;
  Value subject;  // What is filtered or tested, or whose method it is.
  std::span<const Value> positional{};
  std::span<const Entry> named{};

  // The argument at this place or with this name, or else `usual`.
  Value get(size_t place, std::string_view name = {}, Value usual = Value::none()) const {
    if (place < positional.size()) return positional[place];
    for (const Entry& entry : named) {
      if (bytes_of(*entry.key.text) == name) return entry.value;
    }
    return usual;
  }
  Call on(Value other, std::span<const Value> arguments = {}) const {
    return {heap, fallback, other, arguments};
  }
};

// Nothing, for arguments that the engine leaves to Jinja2.
using Result = std::optional<Value>;
using Builtin = Result (*)(const Call&);
using Builtins = std::unordered_map<std::string_view, Builtin>;

const Builtins& text_filters();
const Builtins& sequence_filters();
const Builtins& tests();
const Builtins& methods();
const Builtins& functions();

// Null if the engine has none of that name.
Builtin find_builtin(Family family, std::string_view name);
Value ask_jinja(Family family, std::string_view name, const Call& call);

inline Value apply(Family family, std::string_view name, Builtin builtin, const Call& call) {
  const Result result = builtin != nullptr ? builtin(call) : std::nullopt;
  return result ? *result : ask_jinja(family, name, call);
}
inline Value apply(Family family, std::string_view name, const Call& call) {
  return apply(family, name, find_builtin(family, name), call);
}

// The size of the white space, as Python counts it, that starts at `at`: 0 or one character's.
size_t space_size(std::string_view bytes, size_t at);
// `text % arguments`.
Result format_percent(const Call& call);

}  // namespace tokenloom::jinja
