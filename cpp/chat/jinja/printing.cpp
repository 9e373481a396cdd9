#include "chat/jinja/printing.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdio>

#include "chat/jinja/operators.hpp"
#include "json/json_scanner.hpp"
#include "unicode/classes.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom::jinja {
namespace {

// Python takes the shortest digits, and writes an exponent only outside 1e-4 to 1e16.
std::string float_spelling(double real) {
  if (!std::isfinite(real)) return std::isnan(real) ? "nan" : real > 0 ? "inf" : "-inf";
  const bool is_plain = real == 0 || (std::abs(real) >= 1e-4 && std::abs(real) < 1e16);
  char digits[40];
  const auto format = is_plain ? std::chars_format::fixed : std::chars_format::scientific;
  const std::string spelling(digits, std::to_chars(digits, digits + sizeof digits, real, format).ptr);
  return is_plain && spelling.find('.') == std::string::npos ? spelling + ".0" : spelling;
}

std::string hex_escape(char letter, int width, char32_t code_point) {
  char spelling[16];
  std::snprintf(spelling, sizeof spelling, "\\%c%0*x", letter, width, static_cast<unsigned>(code_point));
  return spelling;
}

// Writes a text, with `escape(code_point)` in place of each character for which that is not empty.
template <typename Escape>
void write_escaping(Heap& heap, std::string_view bytes, Origin origin, const Escape& escape) {
  heap.spend(bytes.size());
  size_t done = 0;
  for (size_t at = 0; at < bytes.size();) {
    const utf8::Char next = utf8::decode(&bytes[at]);
    if (const std::string spelling = escape(next.code_point); !spelling.empty()) {
      heap.write(bytes.substr(done, at - done), origin);
      heap.write(spelling, origin);
      done = at + next.size;
    }
    at += next.size;
  }
  heap.write(bytes.substr(done), origin);
}

void write_text_repr(Heap& heap, Value text) {
  const std::string_view whole = heap.scan(text);
  const char quote = whole.find('\'') != whole.npos && whole.find('"') == whole.npos ? '"' : '\'';
  const auto escape = [quote](char32_t code) -> std::string {
    if (code == '\\' || code == static_cast<char32_t>(quote)) return {'\\', static_cast<char>(code)};
    if (code == '\n' || code == '\r' || code == '\t')
      return code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t";
    const CharClass type = char_class(code);
    if (type != CharClass::kOther && type != CharClass::kBlank && type != CharClass::kNewerDigit) return {};
    return code < 0x100     ? hex_escape('x', 2, code)
           : code < 0x10000 ? hex_escape('u', 4, code)
                            : hex_escape('U', 8, code);
  };
  heap.write(std::string_view(&quote, 1));
  heap.each_stretch(
      text, [&](std::string_view bytes, Origin origin) { write_escaping(heap, bytes, origin, escape); });
  heap.write(std::string_view(&quote, 1));
}

void write_repr(Heap& heap, Value value) {
  const Heap::Nested nested(heap);
  const auto write = [&](std::string_view bytes) { heap.write(bytes, value.origin); };
  switch (value.kind) {
    case Kind::kUndefined:
      return write("Undefined");
    case Kind::kNone:
      return write("None");
    case Kind::kBool:
      return write(value.integer != 0 ? "True" : "False");
    case Kind::kInt:
      return write(std::to_string(value.integer));
    case Kind::kFloat:
      return write(float_spelling(value.real));
    case Kind::kHugeInt:
      return write(bytes_of(*value.text));
    case Kind::kText:
      if (value.is_markup) write("Markup(");
      write_text_repr(heap, value);
      return write(value.is_markup ? ")" : "");
    case Kind::kList:
    case Kind::kTuple:
      write(value.kind == Kind::kList ? "[" : "(");
      for (const Value& item : *value.list) {
        if (&item != value.list->begin()) write(", ");
        write_repr(heap, item);
      }
      return write(value.kind == Kind::kList ? "]" : value.list->size == 1 ? ",)" : ")");
    case Kind::kDict:
      write("{");
      for (const Entry& entry : *value.dict) {
        if (&entry != value.dict->begin()) write(", ");
        write_repr(heap, entry.key);
        write(": ");
        write_repr(heap, entry.value);
      }
      return write("}");
    default:  // Python would write a description of its own object, most often with its address.
      throw TemplateError("a " + type_name(value) + " cannot be written as text");
  }
}

class JsonWriter {
 public:
  JsonWriter(Heap& heap, const JsonStyle& style) : heap_(heap), style_(style) {}

  void write(Value value, int depth) {
    const Heap::Nested nested(heap_);
    if (value.is_text()) return write_string(value);
    if (value.is_indexed()) {
      return write_items(*value.list, "[]", value.origin, depth, [&](Value item) { write(item, depth + 1); });
    }
    if (!value.is_dict()) return write_scalar(value);
    const Value dict = style_.sort_keys ? sorted(value) : value;
    write_items(*dict.dict, "{}", value.origin, depth, [&](const Entry& entry) {
      if (entry.key.is_text()) {
        write_string(entry.key);
      } else {
        heap_.write("\"", value.origin);
        write_scalar(entry.key);
        heap_.write("\"", value.origin);
      }
      heap_.write(style_.colon, value.origin);
      write(entry.value, depth + 1);
    });
  }

 private:
  Value sorted(Value dict) {
    const Value copy = copy_of_dict(heap_, dict);
    std::stable_sort(copy.dict->begin(), copy.dict->end(),
                     [&](const Entry& a, const Entry& b) { return compare(heap_, a.key, b.key) < 0; });
    return copy;
  }

  template <typename T, typename WriteItem>
  void write_items(const Array<T>& items, std::string_view brackets, Origin origin, int depth,
                   const WriteItem& write_item) {
    const auto new_line = [&](int level) {
      if (!style_.indent) return;
      heap_.write("\n", origin);
      while (level-- > 0) heap_.write(*style_.indent, origin);
    };
    heap_.write(brackets.substr(0, 1), origin);
    for (const T& item : items) {
      if (&item != items.begin()) heap_.write(style_.comma, origin);
      new_line(depth + 1);
      write_item(item);
    }
    if (items.size > 0) new_line(depth);
    heap_.write(brackets.substr(1), origin);
  }

  void write_scalar(Value value) {
    if (value.kind == Kind::kNone) return heap_.write("null", value.origin);
    if (value.kind == Kind::kBool) return heap_.write(value.integer != 0 ? "true" : "false", value.origin);
    if (value.kind == Kind::kFloat && !std::isfinite(value.real)) {
      return heap_.write(std::isnan(value.real) ? "NaN"
                         : value.real > 0       ? "Infinity"
                                                : "-Infinity",
                         value.origin);
    }
    if (!value.is_number() && value.kind != Kind::kHugeInt) {
      throw TemplateError("an object of type " + type_name(value) + " is not JSON serializable");
    }
    write_repr(heap_, value);
  }

  static std::string escape(char32_t code, bool ensure_ascii) {
    constexpr std::u32string_view kMeanings = U"\"\\\b\f\n\r\t";
    if (code >= ' ' && code != '"' && code != '\\' && (code < 0x7F || !ensure_ascii)) return {};
    if (const size_t index = kMeanings.find(code); index != kMeanings.npos) return {'\\', "\"\\bfnrt"[index]};
    if (code < 0x10000) return hex_escape('u', 4, code);
    return hex_escape('u', 4, 0xD7C0 + (code >> 10)) + hex_escape('u', 4, 0xDC00 + (code & 0x3FF));
  }

  void write_string(Value text) {
    heap_.view(text);
    const Origin of_quotes = text.text->stretches.empty() ? text.text->origin : kFromTemplate;
    heap_.write("\"", of_quotes);
    heap_.each_stretch(text, [&](std::string_view bytes, Origin origin) {
      const char* end = bytes.data() + bytes.size();
      if (!style_.ensure_ascii && find_json_special(bytes.data(), end) == end)
        return heap_.write(bytes, origin);
      write_escaping(heap_, bytes, origin, [&](char32_t code) { return escape(code, style_.ensure_ascii); });
    });
    heap_.write("\"", of_quotes);
  }

  Heap& heap_;
  const JsonStyle& style_;
};

}  // namespace

void write_value(Heap& heap, Value value) {
  if (value.is_text()) return heap.write(*value.text);
  if (value.is_defined()) write_repr(heap, value);
}

Value to_text(Heap& heap, Value value) {
  if (value.is_text()) return value;
  const Heap::Mark mark = heap.begin();
  write_value(heap, value);
  return heap.take(mark);
}

Value escaped(Heap& heap, Value value) {
  if (value.is_markup) return value;
  const auto escape = [](char32_t code) -> std::string {
    constexpr const char* kEntities[] = {"&amp;", "&lt;", "&gt;", "&#34;", "&#39;"};
    const size_t index = std::u32string_view(U"&<>\"'").find(code);
    return index < std::size(kEntities) ? kEntities[index] : "";
  };
  const Value text = to_text(heap, value);
  const Heap::Mark mark = heap.begin();
  heap.each_stretch(
      text, [&](std::string_view bytes, Origin origin) { write_escaping(heap, bytes, origin, escape); });
  Value result = heap.take(mark);
  result.is_markup = true;
  return result;
}

Value to_json(Heap& heap, Value value, const JsonStyle& style) {
  const Heap::Mark mark = heap.begin();
  JsonWriter(heap, style).write(value, 0);
  return heap.take(mark);
}

}  // namespace tokenloom::jinja
