// Jinja's filters of lists and dicts.
#include <algorithm>
#include <charconv>

#include "chat/jinja/builtins.hpp"
#include "chat/jinja/operators.hpp"
#include "chat/jinja/printing.hpp"

namespace tokenloom::jinja {
namespace {

// Follows a path such as "function.name" or "parts.0". None is the empty path.
Value follow(Heap& heap, Value item, Value path, Value otherwise = Value::none()) {
  const auto step = [&](Value key) {
    item = get_item(heap, item, key);
    if (!item.is_defined() && otherwise.kind != Kind::kNone) item = otherwise;
  };
  if (path.kind == Kind::kNone) return item;
  if (!path.is_text()) return step(path), item;
  const std::string_view names = heap.scan(path);
  for (size_t begin = 0, end = 0; begin <= names.size(); begin = end + 1) {
    end = std::min(names.find('.', begin), names.size());
    uint32_t index = 0;
    const auto [stop, error] = std::from_chars(names.data() + begin, names.data() + end, index);
    step(error == std::errc() && stop == names.data() + end ? Value::whole(index)
                                                            : heap.slice(path, begin, end));
  }
  return item;
}

// Each item as the value of what it is compared by.
std::span<Entry> keyed(const Call& call, std::span<const Value> items, Value path, Value is_case_sensitive) {
  Array<Entry> entries;
  for (const Value item : items) {
    Value key = follow(call.heap, item, path);
    if (key.is_text() && !is_case_sensitive.is_true()) key = apply(Family::kMethod, "lower", call.on(key));
    call.heap.push(entries, {key, item});
  }
  return {entries.items, entries.size};
}

Value sorted(Heap& heap, std::span<Entry> entries, bool is_reversed) {
  std::stable_sort(entries.begin(), entries.end(), [&](const Entry& a, const Entry& b) {
    if (equal(heap, a.key, b.key)) return false;
    return is_reversed ? compare(heap, b.key, a.key) < 0 : compare(heap, a.key, b.key) < 0;
  });
  const Value result = heap.list();
  for (const Entry& entry : entries) heap.push(*result.list, entry.value);
  return result;
}

Result sort(const Call& call) {
  const Value path = call.get(2, "attribute");
  if (path.is_text() && call.heap.view(path).find(',') != std::string_view::npos) return {};
  const auto entries = keyed(call, items_of(call.heap, call.subject), path, call.get(1, "case_sensitive"));
  return sorted(call.heap, entries, call.get(0, "reverse").is_true());
}

Value pairs_of(const Call& call) {
  if (!call.subject.is_dict()) reject(call.subject, "items");
  return apply(Family::kMethod, "items", call.on(call.subject));
}

Result dictsort(const Call& call) {
  const Value place = Value::whole(equal(call.heap, call.get(1, "by"), call.heap.text("value")));
  const auto entries = keyed(call, items_of(call.heap, pairs_of(call)), place, call.get(0, "case_sensitive"));
  return sorted(call.heap, entries, call.get(2, "reverse").is_true());
}

Result items(const Call& call) {
  Value pairs = call.subject.is_defined() ? pairs_of(call) : call.heap.list();
  pairs.kind = Kind::kGenerator;
  return pairs;
}

std::span<Entry> keyed_by_arguments(const Call& call) {
  return keyed(call, items_of(call.heap, call.subject), call.get(1, "attribute"),
               call.get(0, "case_sensitive"));
}

Result unique(const Call& call) {
  const Value seen = call.heap.dict(), result = call.heap.list({}, Kind::kGenerator);
  for (const Entry& entry : keyed_by_arguments(call)) {
    if (find_item(call.heap, seen, entry.key) != nullptr) continue;
    call.heap.push(*seen.dict, entry);
    call.heap.push(*result.list, entry.value);
  }
  return result;
}

template <bool kHighest>
Result extreme(const Call& call) {
  const std::span<Entry> entries = keyed_by_arguments(call);
  const auto best = std::ranges::min_element(entries, [&](const Entry& a, const Entry& b) {
    return kHighest ? compare(call.heap, a.key, b.key) > 0 : compare(call.heap, a.key, b.key) < 0;
  });
  return entries.empty() ? Value{} : best->value;
}

// Applies the filter or test that the first of `arguments` names, with the rest.
Value apply_named(const Call& call, Family family, Value item, std::span<const Value> arguments) {
  if (arguments.empty() || !arguments[0].is_text())
    throw TemplateError("a filter's or test's name is missing");
  const Heap::Nested nested(call.heap);
  return apply(family, call.heap.view(arguments[0]),
               {call.heap, call.fallback, item, arguments.subspan(1), call.named});
}

// `map` and the four that select take anything false as empty.
std::span<Value> items_if_true(const Call& call) {
  return call.subject.is_true() ? items_of(call.heap, call.subject) : std::span<Value>();
}

Result map(const Call& call) {
  const Value result = call.heap.list({}, Kind::kGenerator);
  for (const Value item : items_if_true(call)) {
    call.heap.push(*result.list,
                   call.positional.empty()
                       ? follow(call.heap, item, call.get(0, "attribute"), call.get(1, "default"))
                       : apply_named(call, Family::kFilter, item, call.positional));
  }
  return result;
}

template <bool kKeeps, bool kByAttribute>
Result select(const Call& call) {
  if (kByAttribute && call.positional.empty()) throw TemplateError("an attribute's name is missing");
  const std::span<const Value> test = call.positional.subspan(kByAttribute);
  const Value result = call.heap.list({}, Kind::kGenerator);
  for (const Value item : items_if_true(call)) {
    const Value tested = kByAttribute ? follow(call.heap, item, call.positional[0]) : item;
    if ((test.empty() ? tested : apply_named(call, Family::kTest, tested, test)).is_true() == kKeeps) {
      call.heap.push(*result.list, item);
    }
  }
  return result;
}

Result join(const Call& call) {
  Heap& heap = call.heap;
  const Value separator = call.get(0, "d", {}), path = call.get(1, "attribute");
  const std::span<Value> all = items_of(heap, call.subject);
  const Heap::Mark mark = heap.begin();
  for (const Value& item : all) {
    if (&item != all.data()) write_value(heap, separator);
    write_value(heap, follow(heap, item, path));
  }
  return heap.take(mark);
}

Result first(const Call& call) {
  const std::span<Value> all = items_of(call.heap, call.subject);
  if (all.empty()) return Value{};
  if (call.subject.kind == Kind::kGenerator) *call.subject.list = *call.heap.list(all.subspan(1)).list;
  return all.front();
}

Result last(const Call& call) {
  if (call.subject.kind == Kind::kGenerator) reject(call.subject, "`last`");
  const std::span<Value> all = items_of(call.heap, call.subject);
  return all.empty() ? Value{} : all.back();
}

Result reverse(const Call& call) {
  if (call.subject.is_text())
    return get_slice(call.heap, call.subject, Value::none(), Value::none(), Value::whole(-1));
  const Kind kind = call.subject.kind == Kind::kGenerator ? Kind::kList : Kind::kGenerator;
  const Value result = call.heap.list(items_of(call.heap, call.subject), kind);
  std::ranges::reverse(*result.list);
  return result;
}

Result sum(const Call& call) {
  Value total = call.get(1, "start", Value::whole(0));
  for (const Value item : items_of(call.heap, call.subject)) {
    total = add(call.heap, total, follow(call.heap, item, call.get(0, "attribute")));
  }
  return total;
}

Result length_of(const Call& call) {
  return Value::whole(static_cast<int64_t>(length(call.heap, call.subject)));
}

}  // namespace

const Builtins& sequence_filters() {
  static const Builtins table = {
      {"length", length_of},
      {"count", length_of},
      {"list", [](const Call& call) -> Result { return call.heap.list(items_of(call.heap, call.subject)); }},
      {"items", items},
      {"sort", sort},
      {"dictsort", dictsort},
      {"unique", unique},
      {"min", extreme<false>},
      {"max", extreme<true>},
      {"map", map},
      {"select", select<true, false>},
      {"reject", select<false, false>},
      {"selectattr", select<true, true>},
      {"rejectattr", select<false, true>},
      {"join", join},
      {"first", first},
      {"last", last},
      {"reverse", reverse},
      {"sum", sum},
  };
  return table;
}

}  // namespace tokenloom::jinja
