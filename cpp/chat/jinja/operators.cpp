#include "chat/jinja/operators.hpp"

#include <algorithm>
#include <cmath>

#include "chat/jinja/printing.hpp"

namespace tokenloom::jinja {
namespace {

[[noreturn]] void reject_pair(Value a, Value b, const std::string& operation) {
  if (!b.is_defined()) reject(b, operation);
  reject(a, operation + " with " + type_name(b));
}

[[noreturn]] void overflow() { throw TemplateError("an integer passes the limit of 64 bits"); }

int64_t multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) overflow();
  return product;
}

int64_t calculate_whole(char sign, int64_t a, int64_t b) {
  int64_t result = 1;
  if (sign == '-') {
    if (__builtin_sub_overflow(a, b, &result)) overflow();
    return result;
  }
  if (sign == '*') return multiply(a, b);
  if (sign == 'p') {
    for (; b > 0; b /= 2) {
      if (b % 2 != 0) result = multiply(result, a);
      if (b > 1) a = multiply(a, a);
    }
    return result;
  }
  if (b == -1) return sign == 'f' ? multiply(a, b) : 0;
  // Python rounds a quotient down, and C++ towards zero.
  const bool is_rounded_up = a % b != 0 && (a < 0) != (b < 0);
  return sign == 'f' ? a / b - is_rounded_up : a % b + (is_rounded_up ? b : 0);
}

double calculate_real(char sign, double a, double b) {
  if (sign == '-') return a - b;
  if (sign == '*') return a * b;
  if (sign == '/') return a / b;
  if (sign == 'p') return std::pow(a, b);
  double rest = std::fmod(a, b);
  rest = rest == 0 ? std::copysign(0.0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
  return sign == '%' ? rest : std::round((a - rest) / b);
}

Value repeat(Heap& heap, Value what, int64_t times) {
  if (!what.is_true()) return what;
  if (what.is_indexed()) {
    const Value result = heap.list({}, what.kind);
    while (times-- > 0) {
      for (const Value item : *what.list) heap.push(*result.list, item);
    }
    return result;
  }
  const Heap::Mark mark = heap.begin();
  while (times-- > 0) heap.write(*what.text);
  Value result = heap.take(mark);
  result.is_markup = what.is_markup;
  return result;
}

}  // namespace

std::string type_name(Value value) {
  constexpr const char* kNames[] = {
      "Undefined", "NoneType", "bool",     "int",       "float", "int of over 64 bits", "str",
      "list",      "tuple",    "view",     "generator", "dict",  "namespace",           "loop",
      "macro",     "method",   "function", "joiner",    "cycler"};
  return kNames[static_cast<size_t>(value.kind)];
}

void reject(Value value, std::string_view operation) {
  if (value.is_defined())
    throw TemplateError(type_name(value) + " does not support " + std::string(operation));
  if (value.text == nullptr) throw TemplateError("a value is undefined");
  const std::string name(bytes_of(*value.text));
  const bool is_unsafe = name.starts_with("__") || (method_owners(name) & kMutatesDict) != 0 ||
                         name == "append" || name == "extend";
  throw TemplateError("'" + name + (is_unsafe ? "' is unsafe" : "' is undefined"));
}

Value undefined(Value name) {
  Value value;
  value.text = name.is_text() && name.text->left == nullptr ? name.text : nullptr;
  return value;
}

bool equal_in_depth(Heap& heap, Value a, Value b) {
  if (a.is_whole() && b.is_whole()) return a.integer == b.integer;
  if (a.is_number() && b.is_number()) return a.number() == b.number();
  if (a.kind != b.kind) return false;
  if (!a.is_given()) return true;
  if (a.kind == Kind::kHugeInt) return bytes_of(*a.text) == bytes_of(*b.text);
  const Heap::Nested nested(heap);
  heap.spend(a.has_items() ? a.list->size : 0);
  if (a.is_indexed() || a.kind == Kind::kView) {
    return std::ranges::equal(*a.list, *b.list, [&](Value x, Value y) { return equal(heap, x, y); });
  }
  if (!a.is_dict()) return a.integer == b.integer;  // The same object.
  return a.dict->size == b.dict->size && std::ranges::all_of(*a.dict, [&](const Entry& entry) {
           const Value* other = find_item(heap, b, entry.key);
           return other != nullptr && equal(heap, entry.value, *other);
         });
}

std::partial_ordering compare(Heap& heap, Value a, Value b) {
  const Heap::Nested nested(heap);
  if (a.is_whole() && b.is_whole()) return a.integer <=> b.integer;
  if (a.is_number() && b.is_number()) return a.number() <=> b.number();
  if (a.is_text() && b.is_text()) return heap.scan(a).compare(heap.view(b)) <=> 0;
  if (!a.is_indexed() || a.kind != b.kind) reject_pair(a, b, "comparison");
  heap.spend(a.list->size);
  const auto [x, y] =
      std::ranges::mismatch(*a.list, *b.list, [&](Value p, Value q) { return equal(heap, p, q); });
  return x != a.list->end() && y != b.list->end() ? compare(heap, *x, *y) : a.list->size <=> b.list->size;
}

bool contains(Heap& heap, Value container, Value item) {
  if (container.is_text()) {
    if (!item.is_text()) reject_pair(container, item, "`in`");
    return find_text(heap, heap.view(container), heap.view(item)) != std::string_view::npos;
  }
  if (container.is_dict()) return find_item(heap, container, item) != nullptr;
  return std::ranges::any_of(items_of(heap, container),
                             [&](Value other) { return equal(heap, item, other); });
}

size_t find_text(Heap& heap, std::string_view bytes, std::string_view wanted, size_t from) {
  if (from > bytes.size()) return bytes.npos;
  if (wanted.empty()) return from;
  // Unlike string_view::find, this takes linear time on any text.
  const void* found = memmem(bytes.data() + from, bytes.size() - from, wanted.data(), wanted.size());
  const size_t at =
      found == nullptr ? bytes.npos : static_cast<size_t>(static_cast<const char*>(found) - bytes.data());
  heap.spend((std::min(at, bytes.size()) - from + wanted.size()) / 8);
  return at;
}

Value add(Heap& heap, Value a, Value b) {
  if (a.is_text() && b.is_text()) {
    if (!a.is_markup && !b.is_markup) return heap.sum(a, b);
    Value result = heap.sum(escaped(heap, a), escaped(heap, b));
    result.is_markup = true;
    return result;
  }
  if (a.is_whole() && b.is_whole()) {
    int64_t sum = 0;
    if (__builtin_add_overflow(a.integer, b.integer, &sum)) overflow();
    return Value::whole(sum);
  }
  if (a.is_number() && b.is_number()) return Value::floating(a.number() + b.number());
  if (!a.is_indexed() || a.kind != b.kind) reject_pair(a, b, "+");

  // A list that grows in a loop is not copied: the sum takes over the room after `a`, which a then lacks.
  const Value result = heap.list({}, a.kind);
  *result.list = *a.list;
  if (a.list->capacity != a.list->size) a.list->capacity = a.list->size;
  heap.spend(b.list->size);
  for (const Value item : *b.list) heap.push(*result.list, item);
  return result;
}

Value calculate(Heap& heap, char sign, Value a, Value b) {
  if (a.is_number() && b.is_number()) {
    if (b.number() == 0 && (sign == '/' || sign == 'f' || sign == '%'))
      throw TemplateError("division by zero");
    if (a.is_whole() && b.is_whole() && sign != '/' && (sign != 'p' || b.integer >= 0)) {
      return Value::whole(calculate_whole(sign, a.integer, b.integer));
    }
    return Value::floating(calculate_real(sign, a.number(), b.number()));
  }
  if (sign == '*' && a.is_whole()) std::swap(a, b);
  if (sign != '*' || !b.is_whole() || !(a.is_text() || a.is_indexed())) reject_pair(a, b, "arithmetic");
  return repeat(heap, a, b.integer);
}

}  // namespace tokenloom::jinja
