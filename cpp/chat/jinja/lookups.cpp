#include <algorithm>
#include <optional>
#include <unordered_map>

#include "chat/jinja/operators.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom::jinja {
namespace {

std::unordered_map<std::string_view, uint8_t> list_methods() {
  constexpr std::pair<MethodOwner, std::string_view> kMethods[] = {
      {kOfText,
       "capitalize casefold center count encode endswith expandtabs find format format_map index isalnum "
       "isalpha isascii isdecimal isdigit isidentifier islower isnumeric isprintable isspace istitle isupper "
       "join ljust lower lstrip maketrans partition removeprefix removesuffix replace rfind rindex rjust "
       "rpartition rsplit rstrip split splitlines startswith strip swapcase title translate upper zfill "},
      {kOfList, "copy count index "},
      {kOfDict, "copy fromkeys get items keys values "},
      {kOfNumber, "as_integer_ratio bit_length hex is_integer "},
      {kMutatesDict, "clear pop popitem setdefault update "},
  };
  std::unordered_map<std::string_view, uint8_t> owners;
  for (auto [owner, names] : kMethods) {
    for (size_t end = 0; (end = names.find(' ')) != names.npos; names.remove_prefix(end + 1)) {
      owners[names.substr(0, end)] |= owner;
    }
  }
  return owners;
}

// The first index and the number of items that Python's slice takes of a sequence.
std::pair<int64_t, int64_t> slice_bounds(int64_t size, Value start, Value stop, int64_t step) {
  const int64_t low = step < 0 ? -1 : 0, high = size + low;
  const auto place = [&](Value given, int64_t usual) {
    if (given.kind == Kind::kNone) return usual;
    if (!given.is_whole()) reject(given, "being a slice's index");
    return std::clamp(given.integer < 0 ? given.integer + size : given.integer, low, high);
  };
  const int64_t first = place(start, step < 0 ? high : low), end = place(stop, step < 0 ? low : high);
  const int64_t distance = step < 0 ? first - end : end - first;
  return {first, distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0};
}

Value characters(Heap& heap, Value text, size_t first, size_t count) {
  const std::string_view bytes = heap.scan(text);
  const size_t begin = utf8::skip_characters(bytes, 0, first);
  return heap.slice(text, begin, utf8::skip_characters(bytes, begin, count));
}

}  // namespace

size_t count_characters(std::string_view bytes) {
  return static_cast<size_t>(
      std::ranges::count_if(bytes, [](char byte) { return !utf8::is_continuation(byte); }));
}

size_t length(Heap& heap, Value value) {
  if (value.is_text()) return count_characters(heap.scan(value));
  if (value.is_dict()) return value.dict->size;
  if (value.is_indexed() || value.kind == Kind::kView) return value.list->size;
  if (value.is_defined()) reject(value, "length");
  return 0;
}

std::span<Value> items_of(Heap& heap, Value value) {
  Array<Value> items;
  if (value.has_items()) {
    items = value.kind == Kind::kGenerator ? std::exchange(*value.list, {}) : *value.list;
  } else if (value.is_dict()) {
    for (const Entry& entry : *value.dict) heap.push(items, entry.key);
  } else if (value.is_text()) {
    const std::string_view bytes = heap.view(value);
    value.is_markup = false;
    for (size_t at = 0; at < bytes.size(); at += utf8::char_size(bytes[at])) {
      heap.push(items, heap.slice(value, at, at + utf8::char_size(bytes[at])));
    }
  } else if (value.is_defined()) {
    reject(value, "iteration");
  }
  heap.spend(items.size);
  return {items.items, items.size};
}

Value* find_item(Heap& heap, Value dict, Value key) {
  if (key.is_text()) {
    heap.spend(size_t{dict.dict->size} * (1 + key.text->size / 64) / 4);
    return find(dict, heap.view(key));
  }
  heap.spend(dict.dict->size);
  if (key.kind == Kind::kList || key.is_dict()) reject(key, "being a key");
  const auto found =
      std::ranges::find_if(*dict.dict, [&](const Entry& entry) { return equal(heap, entry.key, key); });
  return found == dict.dict->end() ? nullptr : &found->value;
}

void set_item(Heap& heap, Value dict, Value key, Value value) {
  if (Value* known = find_item(heap, dict, key)) {
    *known = value;
  } else {
    heap.push(*dict.dict, {key, value});
  }
}

Value copy_of_dict(Heap& heap, Value dict) {
  Value copy = heap.dict();
  copy.origin = dict.origin;
  for (const Entry& entry : *dict.dict) heap.push(*copy.dict, entry);
  return copy;
}

uint8_t method_owners(std::string_view name) {
  static const auto owners = list_methods();
  const auto found = owners.find(name);
  return found == owners.end() ? 0 : found->second;
}

bool has_method(Value value, uint8_t owners) {
  return (owners & (value.is_text()      ? kOfText
                    : value.is_dict()    ? kOfDict
                    : value.is_indexed() ? kOfList
                    : value.is_number()  ? kOfNumber
                                         : 0)) != 0;
}

Value get_attribute(Heap& heap, Value value, Value name, uint8_t owners) {
  if (!value.is_defined()) reject(value, "attributes");
  if (has_method(value, owners)) return heap.tuple({value, name}, Kind::kMethod);
  const std::string_view spelling = heap.view(name);
  if (value.kind == Kind::kNamespace || (value.is_dict() && (owners & kMutatesDict) == 0)) {
    if (const Value* found = find_item(heap, value, name)) return *found;
  } else if (value.kind == Kind::kTuple && value.list->size == 2) {  // One of `groupby`'s groups.
    if (spelling == "grouper" || spelling == "list") return (*value.list)[spelling == "list"];
  } else if (value.kind == Kind::kCycler && spelling == "current") {
    return get_item(heap, (*value.list)[0], (*value.list)[1]);
  }
  return undefined(name);
}

Value get_item(Heap& heap, Value value, Value key) {
  if (!value.is_defined()) reject(value, "items");
  if (value.is_dict() && key.kind != Kind::kList && !key.is_dict()) {
    if (const Value* found = find_item(heap, value, key)) return *found;
  }
  if (key.is_text()) return get_attribute(heap, value, key, method_owners(heap.view(key)));
  if (!key.is_whole() || !(value.is_indexed() || value.is_text())) return {};
  const auto size = static_cast<int64_t>(length(heap, value));
  if (key.integer < -size || key.integer >= size) return {};
  const auto index = static_cast<size_t>(key.integer < 0 ? key.integer + size : key.integer);
  return value.is_text() ? characters(heap, value, index, 1) : (*value.list)[index];
}

Value get_slice(Heap& heap, Value value, Value start, Value stop, Value step) {
  if (!value.is_indexed() && !value.is_text()) reject(value, "slices");
  if (step.kind != Kind::kNone && (!step.is_whole() || step.integer == 0))
    reject(step, "being this slice's step");
  const int64_t stride = step.is_whole() ? std::clamp<int64_t>(step.integer, INT32_MIN, INT32_MAX) : 1;
  const auto [first, count] = slice_bounds(static_cast<int64_t>(length(heap, value)), start, stop, stride);
  if (value.is_text() && stride == 1) {
    return characters(heap, value, static_cast<size_t>(first), static_cast<size_t>(count));
  }
  const std::span<Value> items = items_of(heap, value);
  if (stride == 1) {  // Lists never change, so they can share their items.
    const Value part = heap.list({}, value.kind);
    *part.list = {items.data() + first, static_cast<uint32_t>(count), static_cast<uint32_t>(count)};
    return part;
  }
  const Value picked = heap.list({}, value.is_text() ? Kind::kList : value.kind);
  for (int64_t k = 0; k < count; ++k) heap.push(*picked.list, items[static_cast<size_t>(first + k * stride)]);
  if (!value.is_text()) return picked;
  const Heap::Mark mark = heap.begin();
  for (const Value character : *picked.list) heap.write(*character.text);
  return heap.take(mark);
}

}  // namespace tokenloom::jinja
