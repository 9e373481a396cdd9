// Hands one operation to Jinja2 (src/tokenloom/chat/fallback.py).
//
// A request is [family, name, subject, positional arguments, named arguments]. The answer is [value], or the
// text of an error. A number, a boolean or None is spelled as in JSON, and any other value as [type, ...]:
//   ["str", [origin, bytes], ...]   ["list", item, ...]   ["dict", [key, value], ...]   ["Undefined"]
#include "chat/jinja/builtins.hpp"
#include "chat/jinja/operators.hpp"
#include "tokenloom/json.hpp"

namespace tokenloom::jinja {
namespace {

constexpr size_t kStepsPerRequest = 500;

Json spell(Heap& heap, Value value) {
  const Heap::Nested nested(heap);
  heap.spend(10);
  if (value.kind == Kind::kNone) return {};
  if (value.kind == Kind::kBool) return value.is_true();
  if (value.is_number()) return value.kind == Kind::kInt ? Json(value.integer) : Json(value.real);
  Json::Array spelled{value.is_markup ? "markup" : type_name(value)};
  if (value.is_text()) {
    heap.spend(value.text->size / 4);
    heap.each_stretch(value, [&](std::string_view bytes, Origin origin) {
      spelled.emplace_back(Json::Array{origin, std::string(bytes)});
    });
  } else if (value.has_items()) {
    for (const Value item : items_of(heap, value)) spelled.push_back(spell(heap, item));
  } else if (value.is_dict()) {
    for (const auto& [key, item] : *value.dict)
      spelled.emplace_back(Json::Array{spell(heap, key), spell(heap, item)});
  } else if (value.is_defined()) {
    reject(value, "this operation");
  }
  return spelled;
}

Value read(Heap& heap, const Json& json) {
  const Heap::Nested nested(heap);
  if (json.is_null()) return Value::none();
  if (json.is_bool()) return Value::boolean(json.as_bool());
  if (json.is_number())
    return json.is_int() ? Value::whole(json.as_int()) : Value::floating(json.as_double());
  const std::string& type = json.as_array().at(0).as_string();
  const std::span<const Json> parts = std::span(json.as_array()).subspan(1);
  if (type == "Undefined") return {};
  if (type == "str" || type == "markup") {
    const Heap::Mark mark = heap.begin();
    for (const Json& part : parts) {
      heap.write(part.as_array().at(1).as_string(), static_cast<Origin>(part.as_array().at(0).as_count()));
    }
    Value text = heap.take(mark);
    text.is_markup = type == "markup";
    return text;
  }
  if (type == "dict") {
    const Value dict = heap.dict();
    for (const Json& part : parts) {
      const Value key = read(heap, part.as_array().at(0));
      set_item(heap, dict, key, read(heap, part.as_array().at(1)));
    }
    return dict;
  }
  const Value list = heap.list({}, type == "list"    ? Kind::kList
                                   : type == "tuple" ? Kind::kTuple
                                                     : Kind::kGenerator);
  for (const Json& part : parts) heap.push(*list.list, read(heap, part));
  return list;
}

}  // namespace

Value ask_jinja(Family family, std::string_view name, const Call& call) {
  constexpr const char* kFamilies[] = {"filter", "test", "method", "function"};
  Heap& heap = call.heap;
  heap.spend(kStepsPerRequest);
  const Value named = heap.dict();
  for (const Entry& entry : call.named) heap.push(*named.dict, entry);
  const Json request =
      Json::Array{kFamilies[static_cast<size_t>(family)], std::string(name), spell(heap, call.subject),
                  spell(heap, heap.list(call.positional)), spell(heap, named)};
  const Json answer = Json::parse(call.fallback(request.dump()));
  if (answer.is_string()) throw TemplateError(answer.as_string());
  return read(heap, answer.as_array().at(0));
}

}  // namespace tokenloom::jinja
