#pragma once

#include <optional>

#include "chat/jinja/heap.hpp"

// Between values and their spellings: Python's str() and repr(), and JSON.
namespace tokenloom::jinja {

// Writes str(value) to the text that the heap is building.
void write_value(Heap& heap, Value value);
Value to_text(Heap& heap, Value value);
// The text with HTML's five characters escaped, marked as safe.
Value escaped(Heap& heap, Value value);

// The arguments of Python's json.dumps.
struct JsonStyle {
  bool ensure_ascii = false;
  bool sort_keys = false;
  std::optional<std::string_view> indent{};
  std::string_view comma = ", ";
  std::string_view colon = ": ";
};

Value to_json(Heap& heap, Value value, const JsonStyle& style = {});

// Throws DataError. `json` must be valid UTF-8 and outlive the value. Adds to `lone_surrogates` the number
// that it replaced.
Value from_json(Heap& heap, std::string_view json, uint32_t& lone_surrogates);

}  // namespace tokenloom::jinja
