// Jinja's filters of texts and single values.
#include <algorithm>
#include <charconv>
#include <cmath>

#include "chat/jinja/builtins.hpp"
#include "chat/jinja/operators.hpp"
#include "chat/jinja/printing.hpp"

namespace tokenloom::jinja {
namespace {

Value as_method(const Call& call, std::string_view name, std::span<const Value> arguments = {}) {
  return apply(Family::kMethod, name, call.on(to_text(call.heap, call.subject), arguments));
}

Result trim(const Call& call) {
  static const Builtin strip = find_builtin(Family::kMethod, "strip");
  return strip({call.heap, call.fallback, to_text(call.heap, call.subject), call.positional, call.named});
}

Value marked(Value text, bool is_markup) {
  text.is_markup = is_markup;
  return text;
}

Result replace_filter(const Call& call) {
  const auto plain = [&](Value value) { return marked(to_text(call.heap, value), false); };
  const Value most = call.get(2, "count");
  const Value arguments[] = {plain(call.get(0, "old")), plain(call.get(1, "new")),
                             most.kind == Kind::kNone ? Value::whole(-1) : most};
  return apply(Family::kMethod, "replace", call.on(plain(call.subject), arguments));
}

// Unlike the method, it starts a word only after white space, a hyphen or a bracket.
Result title(const Call& call) {
  if (!call.subject.is_text() || call.subject.is_markup) return {};
  const auto is_plain = [](char byte) {
    return byte == ' ' || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
  };
  return std::ranges::all_of(call.heap.scan(call.subject), is_plain) ? as_method(call, "title") : Result();
}

Value indentation(Heap& heap, Value width) {
  return width.is_text() ? width : calculate(heap, '*', heap.text(" "), width);
}

Result indent(const Call& call) {
  if (!call.subject.is_text() || call.subject.is_markup) return {};
  Heap& heap = call.heap;
  const Value prefix = indentation(heap, call.get(0, "width", Value::whole(4)));
  const bool indents_first = call.get(1, "first").is_true(), indents_blank = call.get(2, "blank").is_true();
  const Value lines = apply(Family::kMethod, "splitlines", call.on(heap.sum(call.subject, heap.text("\n"))));
  const Heap::Mark mark = heap.begin();
  for (const Value& line : *lines.list) {
    const bool is_first = &line == lines.list->begin();
    if (!is_first) heap.write("\n");
    if (is_first ? indents_first : indents_blank || line.is_true()) write_value(heap, prefix);
    heap.write(*line.text);
  }
  return heap.take(mark);
}

// As transformers defines it: json.dumps, with no escaping for HTML.
Result tojson(const Call& call) {
  Heap& heap = call.heap;
  JsonStyle style{call.get(0, "ensure_ascii").is_true(), call.get(3, "sort_keys").is_true()};
  if (const Value width = call.get(1, "indent"); width.kind != Kind::kNone) {
    if (!width.is_text() && !width.is_whole()) reject(width, "being an indent");
    style.indent = heap.view(indentation(heap, width));
    style.comma = ",";
  }
  if (const Value given = call.get(2, "separators"); given.kind != Kind::kNone) {
    const std::span<Value> pair = items_of(heap, given);
    if (pair.size() != 2 || !pair[0].is_text() || !pair[1].is_text()) reject(given, "being these separators");
    style.comma = heap.view(pair[0]);
    style.colon = heap.view(pair[1]);
  }
  return to_json(heap, call.subject, style);
}

Result to_int(const Call& call) {
  const Value value = call.subject;
  if (value.is_whole()) return Value::whole(value.integer);
  if (value.kind == Kind::kFloat && std::abs(value.real) < 1e18)
    return Value::whole(static_cast<int64_t>(value.real));
  if (!value.is_text() || call.get(1, "base").is_given()) return {};
  const std::string_view digits = call.heap.scan(value);
  int64_t integer = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), integer);
  return error == std::errc() && end == digits.data() + digits.size() ? Value::whole(integer) : Result();
}

Result or_default(const Call& call) {
  const bool is_lacking =
      call.get(1, "boolean").is_true() ? !call.subject.is_true() : !call.subject.is_defined();
  return is_lacking ? call.get(0, "default_value", call.heap.text("")) : call.subject;
}

// What a {% generation %} block does to its body.
Result mark_generated(const Call& call) {
  const Value text = to_text(call.heap, call.subject);
  const Heap::Mark mark = call.heap.begin();
  call.heap.each_stretch(
      text, [&](std::string_view bytes, Origin origin) { call.heap.write(bytes, origin | kGenerated); });
  return call.heap.take(mark);
}

Result escape(const Call& call) { return escaped(call.heap, call.subject); }

}  // namespace

const Builtins& text_filters() {
  static const Builtins table = {
      {"trim", trim},
      {"replace", replace_filter},
      {"title", title},
      {"indent", indent},
      {"tojson", tojson},
      {"int", to_int},
      {"default", or_default},
      {"d", or_default},
      {"escape", escape},
      {"e", escape},
      {"{% generation %}", mark_generated},
      {"string", [](const Call& call) -> Result { return to_text(call.heap, call.subject); }},
      {"safe", [](const Call& call) -> Result { return marked(to_text(call.heap, call.subject), true); }},
      {"lower", [](const Call& call) -> Result { return as_method(call, "lower"); }},
      {"upper", [](const Call& call) -> Result { return as_method(call, "upper"); }},
      {"capitalize", [](const Call& call) -> Result { return as_method(call, "capitalize"); }},
      {"format",
       [](const Call& call) -> Result {
         if (!call.named.empty()) return {};
         return format_percent(call.on(to_text(call.heap, call.subject), call.positional));
       }},
      {"float",
       [](const Call& call) {
         return call.subject.is_number() ? Value::floating(call.subject.number()) : Result();
       }},
      {"abs",
       [](const Call& call) -> Result {
         if (call.subject.kind != Kind::kInt) return {};
         return call.subject.integer < 0 ? calculate(call.heap, '-', Value::whole(0), call.subject)
                                         : call.subject;
       }},
  };
  return table;
}

}  // namespace tokenloom::jinja
