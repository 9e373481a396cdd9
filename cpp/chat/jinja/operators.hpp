#pragma once

#include <compare>

#include "chat/jinja/heap.hpp"

// Python's operators, and the look-ups of Jinja's sandbox. Each throws TemplateError where Python raises.
namespace tokenloom::jinja {

std::string type_name(Value value);
// For an operation that `value` does not support. An undefined value is blamed by its name.
[[noreturn]] void reject(Value value, std::string_view operation);
Value undefined(Value name);

bool equal_in_depth(Heap& heap, Value a, Value b);
inline bool equal(Heap& heap, Value a, Value b) {
  if (!a.is_text() || !b.is_text()) return equal_in_depth(heap, a, b);
  return a.text->size == b.text->size && heap.scan(a) == heap.view(b);
}
std::partial_ordering compare(Heap& heap, Value a, Value b);
bool contains(Heap& heap, Value container, Value item);
size_t find_text(Heap& heap, std::string_view bytes, std::string_view wanted, size_t from = 0);

Value add(Heap& heap, Value a, Value b);
// `sign` is one of - * / %, or f for // and p for **. It does not format texts.
Value calculate(Heap& heap, char sign, Value a, Value b);

size_t count_characters(std::string_view bytes);
size_t length(Heap& heap, Value value);
// What a loop over it gives. Uses a generator up.
std::span<Value> items_of(Heap& heap, Value value);

// Null if the dict has no such key.
Value* find_item(Heap& heap, Value dict, Value key);
void set_item(Heap& heap, Value dict, Value key, Value value);
Value copy_of_dict(Heap& heap, Value dict);

// Which of Python's types have a method of some name. `a.items` is that method, even if a has such a key.
enum MethodOwner : uint8_t { kOfText = 1, kOfList = 2, kOfDict = 4, kOfNumber = 8, kMutatesDict = 16 };
uint8_t method_owners(std::string_view name);
bool has_method(Value value, uint8_t owners);

Value get_attribute(Heap& heap, Value value, Value name, uint8_t owners);
Value get_item(Heap& heap, Value value, Value key);
Value get_slice(Heap& heap, Value value, Value start, Value stop, Value step);

}  // namespace tokenloom::jinja
