// Jinja's tests, and the global functions that transformers gives a template.
#include "chat/jinja/builtins.hpp"

#include "chat/jinja/operators.hpp"
#include "chat/jinja/printing.hpp"

namespace tokenloom::jinja {
namespace {

using enum Kind;

template <Kind... kKinds>
Result is_of(const Call& call) {
  return Value::boolean(((call.subject.kind == kKinds) || ...));
}

template <bool kTruth>
Result is_exactly(const Call& call) {
  return Value::boolean(call.subject.kind == kBool && call.subject.is_true() == kTruth);
}

template <bool kEqual>
Result is_equal(const Call& call) {
  return Value::boolean(equal(call.heap, call.subject, call.get(0)) == kEqual);
}

template <bool kBelow, bool kOrEqual>
Result is_ordered(const Call& call) {
  const auto order = compare(call.heap, call.subject, call.get(0));
  return Value::boolean((kBelow ? order < 0 : order > 0) || (kOrEqual && order == 0));
}

Result leaves(const Call& call, Value divisor, int64_t remainder) {
  return Value::boolean(
      equal(call.heap, calculate(call.heap, '%', call.subject, divisor), Value::whole(remainder)));
}

Result is_same(const Call& call) {
  const Value a = call.subject, b = call.get(0, "other");
  return Value::boolean(a.is_defined() && a.kind == b.kind && a.integer == b.integer);
}

Result range(const Call& call) {
  constexpr uint32_t kMostItems = 100'000;  // As in Jinja's sandbox.
  for (const Value bound : call.positional) {
    if (!bound.is_whole()) reject(bound, "being a range's bound");
  }
  const size_t given = call.positional.size();
  const int64_t step = given > 2 ? call.positional[2].integer : 1;
  if (given == 0 || given > 3 || step == 0)
    throw TemplateError("range takes one to three integers, and no step of 0");
  const int64_t stop = call.positional[given > 1].integer;
  const Value result = call.heap.list();
  for (int64_t at = given > 1 ? call.positional[0].integer : 0; step > 0 ? at < stop : at > stop;) {
    if (result.list->size == kMostItems) throw TemplateError("a range passes the limit of 100000 items");
    call.heap.push(*result.list, Value::whole(at));
    if (__builtin_add_overflow(at, step, &at)) break;
  }
  return result;
}

template <Kind kKind>
Result make_dict(const Call& call) {
  Heap& heap = call.heap;
  const Value given = call.get(0);
  Value result = given.is_dict() ? copy_of_dict(heap, given) : heap.dict();
  if (!call.positional.empty() && !given.is_dict()) {
    for (const Value item : items_of(heap, given)) {
      const std::span<Value> pair = items_of(heap, item);
      if (pair.size() != 2) throw TemplateError("a dict is made of pairs");
      set_item(heap, result, pair[0], pair[1]);
    }
  }
  for (const Entry& entry : call.named) set_item(heap, result, entry.key, entry.value);
  for (const Entry& entry : *result.dict) {
    if (kKind == kNamespace && entry.key.is_text() && bytes_of(*entry.key.text).starts_with('_')) {
      throw TemplateError("a namespace's name that starts with an underscore is unsafe");
    }
  }
  result.kind = kKind;
  return result;
}

Result raise_exception(const Call& call) {
  throw TemplateError(std::string(call.heap.view(to_text(call.heap, call.get(0, "message")))));
}

}  // namespace

const Builtins& tests() {
  static const Builtins table = {
      {"defined", [](const Call& call) -> Result { return Value::boolean(call.subject.is_defined()); }},
      {"undefined", is_of<kUndefined>},
      {"none", is_of<kNone>},
      {"boolean", is_of<kBool>},
      {"integer", is_of<kInt, kHugeInt>},
      {"float", is_of<kFloat>},
      {"number", is_of<kBool, kInt, kHugeInt, kFloat>},
      {"string", is_of<kText>},
      {"mapping", is_of<kDict>},
      {"sequence", is_of<kUndefined, kText, kList, kTuple, kDict>},
      {"iterable", is_of<kUndefined, kText, kList, kTuple, kDict, kView, kGenerator, kLoop>},
      {"callable", is_of<kUndefined, kLoop, kMacro, kMethod, kFunction, kJoiner>},
      {"true", is_exactly<true>},
      {"false", is_exactly<false>},
      {"sameas", is_same},
      {"eq", is_equal<true>},
      {"equalto", is_equal<true>},
      {"==", is_equal<true>},
      {"ne", is_equal<false>},
      {"!=", is_equal<false>},
      {"lt", is_ordered<true, false>},
      {"lessthan", is_ordered<true, false>},
      {"<", is_ordered<true, false>},
      {"le", is_ordered<true, true>},
      {"<=", is_ordered<true, true>},
      {"gt", is_ordered<false, false>},
      {"greaterthan", is_ordered<false, false>},
      {">", is_ordered<false, false>},
      {"ge", is_ordered<false, true>},
      {">=", is_ordered<false, true>},
      {"in",
       [](const Call& call) -> Result {
         return Value::boolean(contains(call.heap, call.get(0, "seq"), call.subject));
       }},
      {"even", [](const Call& call) { return leaves(call, Value::whole(2), 0); }},
      {"odd", [](const Call& call) { return leaves(call, Value::whole(2), 1); }},
      {"divisibleby", [](const Call& call) { return leaves(call, call.get(0, "num"), 0); }},
  };
  return table;
}

const Builtins& functions() {
  static const Builtins table = {
      {"range", range},
      {"dict", make_dict<kDict>},
      {"namespace", make_dict<kNamespace>},
      {"raise_exception", raise_exception},
      {"joiner",
       [](const Call& call) -> Result {
         return call.heap.tuple({call.get(0, "sep", call.heap.text(", ")), Value::boolean(false)}, kJoiner);
       }},
      {"cycler",
       [](const Call& call) -> Result {
         return call.heap.tuple({call.heap.list(call.positional), Value::whole(0)}, kCycler);
       }},
      // The subject holds the results for the formats that the template spells out.
      {"strftime_now",
       [](const Call& call) {
         const Value* known = find_item(call.heap, call.subject, call.get(0, "format"));
         return known != nullptr ? *known : Result();
       }},
  };
  return table;
}

Builtin find_builtin(Family family, std::string_view name) {
  const auto look_in = [name](const Builtins& table) {
    const auto found = table.find(name);
    return found == table.end() ? nullptr : found->second;
  };
  if (family != Family::kFilter) {
    return look_in(family == Family::kTest ? tests() : family == Family::kMethod ? methods() : functions());
  }
  const Builtin found = look_in(text_filters());
  return found != nullptr ? found : look_in(sequence_filters());
}

}  // namespace tokenloom::jinja
