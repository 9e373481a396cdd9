#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "tokenloom/error.hpp"

// The values that a template computes with. They behave as Python's do, except that every byte of a text
// knows where it came from. All of them live in a Heap, and none has a destructor.
namespace tokenloom::jinja {

// Names the part of a record that some bytes came from. The caller chooses the numbers.
using Origin = uint32_t;
constexpr Origin kFromTemplate = 0;
// Added to the origin of whatever passes through a {% generation %} block.
constexpr Origin kGenerated = 1;

// Bytes of one origin, which start where the stretch before ends. An empty field leaves an empty stretch.
struct Stretch {
  uint32_t end;
  Origin origin;
};

struct Text {
  const char* data = nullptr;
  uint32_t size = 0;
  Origin origin = kFromTemplate;  // Of all its bytes, unless it has `stretches`.
  std::span<const Stretch> stretches{};
  // A sum of two texts has no bytes until Heap::view needs them, so a text that grows is not copied.
  const Text* left = nullptr;
  const Text* right = nullptr;
};

template <typename T>
struct Array {
  T* items = nullptr;
  uint32_t size = 0;
  uint32_t capacity = 0;

  T* begin() const { return items; }
  T* end() const { return items + size; }
  T& operator[](size_t index) const { return items[index]; }
};

enum class Kind : uint8_t {
  kUndefined,
  kNone,
  kBool,
  kInt,
  kFloat,
  kHugeInt,  // Beyond 64 bits. It is kept as its digits, and can only be written.
  kText,
  kList,
  kTuple,
  kView,       // A dict's keys, values or items, which have no index.
  kGenerator,  // What filters such as `map` give: always true, without a length, and read once.
  kDict,
  kNamespace,
  kLoop,
  kMacro,
  kMethod,    // `list` holds the object and the method's name.
  kFunction,  // A global. `text` is its name.
  kJoiner,    // `list` holds the separator, and whether it has been called.
  kCycler,    // `list` holds the items, and the place among them.
};

struct Entry;
struct Loop;
struct Node;

struct Value {
  Kind kind = Kind::kUndefined;
  bool is_markup = false;         // A text marked `safe`, which escapes whatever is added to it.
  bool is_omitted = false;        // Undefined, because a call left this argument out.
  Origin origin = kFromTemplate;  // For anything but a text: that of the digits or brackets that spell it.
  union {
    int64_t integer = 0;
    double real;
    Text* text;  // For an undefined value, its name or null.
    Array<Value>* list;
    Array<Entry>* dict;
    Loop* loop;
    const Node* macro;
  };

  static Value of(Kind kind, int64_t integer = 0) {
    Value value;
    value.kind = kind;
    value.integer = integer;
    return value;
  }
  static Value none() { return of(Kind::kNone); }
  static Value boolean(bool truth) { return of(Kind::kBool, truth); }
  static Value whole(int64_t integer) { return of(Kind::kInt, integer); }
  static Value floating(double real) {
    Value value = of(Kind::kFloat);
    value.real = real;
    return value;
  }

  bool is_defined() const { return kind != Kind::kUndefined; }
  bool is_given() const { return kind > Kind::kNone; }
  bool is_text() const { return kind == Kind::kText; }
  bool is_dict() const { return kind == Kind::kDict; }
  bool is_whole() const { return kind == Kind::kBool || kind == Kind::kInt; }
  bool is_number() const { return is_whole() || kind == Kind::kFloat; }
  bool is_indexed() const { return kind == Kind::kList || kind == Kind::kTuple; }
  bool has_items() const { return kind >= Kind::kList && kind <= Kind::kGenerator; }
  double number() const { return kind == Kind::kFloat ? real : static_cast<double>(integer); }

  bool is_true() const {
    if (is_whole()) return integer != 0;
    if (is_text()) return text->size != 0;
    if (kind == Kind::kFloat) return real != 0;
    if (is_dict()) return dict->size != 0;
    return is_indexed() || kind == Kind::kView ? list->size != 0 : is_given();
  }
};

// A text that is a key always has its bytes.
struct Entry {
  Value key;
  Value value;
};

inline std::string_view bytes_of(const Text& text) { return {text.data, text.size}; }

// For a dict or a namespace. Null if it has no such key.
inline Value* find(Value dict, std::string_view key) {
  for (Entry& entry : *dict.dict) {
    if (entry.key.is_text() && bytes_of(*entry.key.text) == key) return &entry.value;
  }
  return nullptr;
}

// Undefined if `dict` is no dict, or has no such key.
inline Value member(Value dict, std::string_view key) {
  const Value* found = dict.is_dict() ? find(dict, key) : nullptr;
  return found != nullptr ? *found : Value{};
}

// The template fails on these values, or raises an exception of its own.
class TemplateError : public DataError {
 public:
  using DataError::DataError;
};

}  // namespace tokenloom::jinja
