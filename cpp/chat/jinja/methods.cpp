// The methods of Python's str and dict.
#include <algorithm>

#include "chat/jinja/builtins.hpp"
#include "chat/jinja/operators.hpp"
#include "chat/jinja/printing.hpp"
#include "unicode/classes.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom::jinja {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

std::string_view text_argument(const Call& call, size_t place, std::string_view name = {}) {
  const Value value = call.get(place, name);
  if (!value.is_text()) reject(value, "standing for a str");
  return call.heap.view(value);
}

template <bool kLeft, bool kRight>
Result strip(const Call& call) {
  const std::string_view bytes = call.heap.view(call.subject);
  const bool of_spaces = call.get(0, "chars").kind == Kind::kNone;
  const std::string_view chosen = of_spaces ? "" : text_argument(call, 0, "chars");
  const auto is_stripped = [&](size_t at) {
    call.heap.spend(1 + chosen.size() / 8);
    return of_spaces ? space_size(bytes, at) > 0
                     : chosen.find(bytes.substr(at, utf8::char_size(bytes[at]))) != kNowhere;
  };
  size_t begin = 0, end = bytes.size();
  while (kLeft && begin < end && is_stripped(begin)) begin += utf8::char_size(bytes[begin]);
  while (kRight && begin < end) {
    const auto last = static_cast<size_t>(utf8::previous(bytes.data() + end) - bytes.data());
    if (!is_stripped(last)) break;
    end = last;
  }
  return call.heap.slice(call.subject, begin, end);
}

Value split_at_spaces(const Call& call, int64_t most) {
  const std::string_view bytes = call.heap.scan(call.subject);
  const Value parts = call.heap.list();
  for (size_t at = 0;; --most) {
    while (at < bytes.size() && space_size(bytes, at) > 0) at += space_size(bytes, at);
    if (at == bytes.size()) return parts;
    const size_t begin = at;
    while (at < bytes.size() && (most == 0 || space_size(bytes, at) == 0)) at += utf8::char_size(bytes[at]);
    call.heap.push(*parts.list, call.heap.slice(call.subject, begin, at));
  }
}

Value split_at(const Call& call, std::string_view separator, int64_t most, bool from_right) {
  if (separator.empty()) throw TemplateError("empty separator");
  const std::string_view bytes = call.heap.view(call.subject);
  const Value parts = call.heap.list();
  const auto keep = [&](size_t begin, size_t end) {
    call.heap.push(*parts.list, call.heap.slice(call.subject, begin, end));
  };
  size_t begin = 0, end = bytes.size();
  if (from_right) call.heap.spend(bytes.size() * (1 + separator.size() / 16));
  for (; most != 0; --most) {
    const size_t at =
        from_right ? bytes.substr(0, end).rfind(separator) : find_text(call.heap, bytes, separator, begin);
    if (at == kNowhere) break;
    if (from_right) {
      keep(at + separator.size(), std::exchange(end, at));
    } else {
      keep(std::exchange(begin, at + separator.size()), at);
    }
  }
  keep(begin, end);
  if (from_right) std::ranges::reverse(*parts.list);
  return parts;
}

// A negative number, or none, sets no limit.
std::optional<int64_t> limit_of(Value given) {
  if (given.kind == Kind::kNone) return -1;
  return given.is_whole() ? std::optional(std::max<int64_t>(given.integer, -1)) : std::nullopt;
}

template <bool kFromRight>
Result split(const Call& call) {
  const auto most = limit_of(call.get(1, "maxsplit"));
  if (!most) return {};
  if (call.get(0, "sep").kind != Kind::kNone)
    return split_at(call, text_argument(call, 0, "sep"), *most, kFromRight);
  return kFromRight && *most >= 0 ? Result() : split_at_spaces(call, *most);
}

template <bool kFromRight>
Result partition(const Call& call) {
  const Array<Value> parts = *split_at(call, text_argument(call, 0), 1, kFromRight).list;
  const Value empty = call.heap.text("");
  if (parts.size == 1)
    return call.heap.tuple({kFromRight ? empty : parts[0], empty, kFromRight ? parts[0] : empty});
  const size_t begin = parts[0].text->size, end = call.subject.text->size - parts[1].text->size;
  return call.heap.tuple({parts[0], call.heap.slice(call.subject, begin, end), parts[1]});
}

Result split_lines(const Call& call) {
  const std::string_view bytes = call.heap.scan(call.subject);
  const bool keeps_ends = call.get(0, "keepends").is_true();
  const Value lines = call.heap.list();
  for (size_t begin = 0, at = 0; at < bytes.size();) {
    const utf8::Char next = utf8::decode(&bytes[at]);
    const bool is_break =
        std::u32string_view(U"\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029").find(next.code_point) != kNowhere;
    const size_t after = at + (bytes.substr(at).starts_with("\r\n") ? 2 : next.size);
    if (is_break || after == bytes.size()) {
      call.heap.push(*lines.list, call.heap.slice(call.subject, begin, is_break && !keeps_ends ? at : after));
      begin = after;
    }
    at = after;
  }
  return lines;
}

Value join_texts(Heap& heap, Value separator, std::span<const Value> texts) {
  const Heap::Mark mark = heap.begin();
  for (const Value& text : texts) {
    if (!text.is_text()) reject(text, "being joined");
    if (&text != texts.data()) heap.write(*separator.text);
    heap.write(*text.text);
  }
  return heap.take(mark);
}

Result replace(const Call& call) {
  const std::string_view old = text_argument(call, 0);
  const auto most = limit_of(call.get(2, "count"));
  if (old.empty() || !most || !call.get(1).is_text()) return {};
  const Array<Value> parts = *split_at(call, old, *most, false).list;
  return parts.size == 1 ? parts[0] : join_texts(call.heap, call.get(1), {parts.items, parts.size});
}

template <bool kAtEnd>
bool has_affix(const Call& call, Value affix) {
  if (!affix.is_text()) reject(affix, "standing for a str");
  const std::string_view bytes = call.heap.view(call.subject), wanted = call.heap.scan(affix);
  return kAtEnd ? bytes.ends_with(wanted) : bytes.starts_with(wanted);
}

template <bool kAtEnd>
Result test_affix(const Call& call) {
  if (call.positional.size() != 1) return {};
  const Value given = call.get(0);
  if (given.kind != Kind::kTuple) return Value::boolean(has_affix<kAtEnd>(call, given));
  return Value::boolean(std::ranges::any_of(items_of(call.heap, given),
                                            [&](Value affix) { return has_affix<kAtEnd>(call, affix); }));
}

template <bool kAtEnd>
Result remove_affix(const Call& call) {
  const size_t cut = has_affix<kAtEnd>(call, call.get(0)) ? call.get(0).text->size : 0;
  return call.heap.slice(call.subject, kAtEnd ? 0 : cut, call.subject.text->size - (kAtEnd ? cut : 0));
}

template <bool kFromRight>
Result find_place(const Call& call) {
  if (call.positional.size() != 1 || !call.get(0).is_true()) return {};
  const Array<Value> parts = *split_at(call, text_argument(call, 0), 1, kFromRight).list;
  return Value::whole(parts.size == 1 ? -1 : static_cast<int64_t>(length(call.heap, parts[0])));
}

Result count(const Call& call) {
  if (!call.subject.is_text() || call.positional.size() != 1 || !call.get(0).is_true()) return {};
  return Value::whole(split_at(call, text_argument(call, 0), -1, false).list->size - 1);
}

bool may_have_case(char32_t code) {
  const CharClass type = char_class(code);
  const bool is_circled_letter = code >= 0x24B6 && code <= 0x24E9;
  return is_circled_letter || code == 0xAA || code == 0xBA ||
         (type != CharClass::kCaseless && type != CharClass::kPunctuation && type != CharClass::kBlank);
}

enum class Case : uint8_t { kLower, kUpper, kCapitalized, kTitle };

// Letters outside ASCII that have a case are left to Python's tables.
template <Case kCase>
Result change_case(const Call& call) {
  const std::string_view bytes = call.heap.view(call.subject);
  call.heap.spend(bytes.size());
  char* changed = call.heap.allocate<char>(bytes.size());
  bool follows_letter = false;
  for (size_t at = 0; at < bytes.size(); ++at) {
    const char byte = bytes[at];
    if (utf8::char_size(byte) > 1 && may_have_case(utf8::decode(&bytes[at]).code_point)) return {};
    const bool is_letter = (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
    const bool is_upper = kCase == Case::kUpper || (kCase == Case::kCapitalized && at == 0) ||
                          (kCase == Case::kTitle && !follows_letter);
    changed[at] = is_letter ? static_cast<char>(is_upper ? byte & ~0x20 : byte | 0x20) : byte;
    follows_letter = is_letter;
  }
  const Value result = call.heap.text({changed, bytes.size()}, call.subject.text->origin);
  result.text->stretches = call.subject.text->stretches;
  return result;
}

// Only fields that are empty, a digit or a name.
Result format_braces(const Call& call) {
  Heap& heap = call.heap;
  const std::string_view bytes = heap.scan(call.subject);
  Value result = heap.text("");
  size_t done = 0;
  for (size_t at = 0, next = 0; (at = bytes.find_first_of("{}", done)) != kNowhere;) {
    const bool is_doubled = at + 1 < bytes.size() && bytes[at + 1] == bytes[at];
    result = heap.sum(result, heap.slice(call.subject, done, at + is_doubled));
    done = at + 2;
    if (is_doubled) continue;
    const size_t end = bytes.find('}', at);
    if (end == kNowhere || end == at) return {};
    const std::string_view name = bytes.substr(at + 1, end - at - 1);
    const bool is_digit = name.size() == 1 && name[0] >= '0' && name[0] <= '9';
    const Value argument = call.get(name.empty() ? next++
                                    : is_digit   ? static_cast<size_t>(name[0] - '0')
                                                 : kNowhere,
                                    name, {});
    if (!argument.is_defined()) return {};
    result = heap.sum(result, to_text(heap, argument));
    done = end + 1;
  }
  return heap.sum(result, heap.slice(call.subject, done, bytes.size()));
}

template <bool kKeys, bool kValues>
Result view_of_dict(const Call& call) {
  const Value view = call.heap.list({}, Kind::kView);
  for (const auto& [key, value] : *call.subject.dict) {
    call.heap.push(*view.list, kKeys && kValues ? call.heap.tuple({key, value}) : kKeys ? key : value);
  }
  return view;
}

Result get(const Call& call) {
  const Value* found = find_item(call.heap, call.subject, call.get(0));
  return found != nullptr ? *found : call.get(1);
}

// Jinja2's own type for safe texts escapes the arguments of its methods.
template <Builtin kMethod>
Result unless_markup(const Call& call) {
  return call.subject.is_markup ? std::nullopt : kMethod(call);
}

}  // namespace

size_t space_size(std::string_view bytes, size_t at) {
  const auto [code, size] = utf8::decode(&bytes[at]);
  if (code < 0x80) return (code >= '\t' && code <= '\r') || (code >= 0x1C && code <= ' ') ? 1 : 0;
  return char_class(code) == CharClass::kBlank ? size : 0;
}

// Only %s, %% and the %d of an integer.
Result format_percent(const Call& call) {
  if (call.subject.is_markup) return {};
  Heap& heap = call.heap;
  const std::string_view bytes = heap.scan(call.subject);
  Value result = heap.text("");
  size_t done = 0, next = 0;
  for (size_t at = 0; (at = bytes.find('%', done)) != kNowhere; done = at + 2) {
    const char letter = at + 1 < bytes.size() ? bytes[at + 1] : '\0';
    result = heap.sum(result, heap.slice(call.subject, done, at + (letter == '%')));
    if (letter == '%') continue;
    const Value argument = call.get(next++);
    if (letter != 's' && (letter != 'd' || argument.kind != Kind::kInt)) return {};
    result = heap.sum(result, to_text(heap, argument));
  }
  if (next != call.positional.size()) return {};
  return heap.sum(result, heap.slice(call.subject, done, bytes.size()));
}

const Builtins& methods() {
  static const Builtins table = {
      {"strip", strip<true, true>},
      {"lstrip", strip<true, false>},
      {"rstrip", strip<false, true>},
      {"split", split<false>},
      {"rsplit", split<true>},
      {"splitlines", split_lines},
      {"partition", unless_markup<partition<false>>},
      {"rpartition", unless_markup<partition<true>>},
      {"replace", unless_markup<replace>},
      {"startswith", test_affix<false>},
      {"endswith", test_affix<true>},
      {"removeprefix", remove_affix<false>},
      {"removesuffix", remove_affix<true>},
      {"find", find_place<false>},
      {"rfind", find_place<true>},
      {"count", count},
      {"lower", unless_markup<change_case<Case::kLower>>},
      {"upper", unless_markup<change_case<Case::kUpper>>},
      {"capitalize", unless_markup<change_case<Case::kCapitalized>>},
      {"title", unless_markup<change_case<Case::kTitle>>},
      {"format", unless_markup<format_braces>},
      {"join",
       [](const Call& call) -> Result {
         if (call.subject.is_markup) return {};
         return join_texts(call.heap, call.subject, items_of(call.heap, call.get(0)));
       }},
      {"keys", view_of_dict<true, false>},
      {"values", view_of_dict<false, true>},
      {"items", view_of_dict<true, true>},
      {"get", get},
      {"copy", [](const Call& call) -> Result { return call.subject; }},
  };
  return table;
}

}  // namespace tokenloom::jinja
