#include "tokenizer/regex/set_parser.hpp"

#include <algorithm>
#include <charconv>

#include "tokenizer/unsupported.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom::regex {
namespace {

char lower(char byte) { return byte >= 'A' && byte <= 'Z' ? static_cast<char>(byte | 0x20) : byte; }

bool is_letter(char byte) { return lower(byte) >= 'a' && lower(byte) <= 'z'; }

}  // namespace

void SetParser::refuse(const std::string& what) { throw Unsupported(what); }

bool SetParser::take(std::string_view text) {
  if (!rest_.starts_with(text)) return false;
  rest_.remove_prefix(text.size());
  return true;
}

bool SetParser::is_at_any_of(std::string_view bytes) const {
  return !rest_.empty() && bytes.find(rest_[0]) != std::string_view::npos;
}

std::string_view SetParser::take_until(std::string_view end) {
  const std::string_view taken = rest_.substr(0, rest_.find(end));
  rest_.remove_prefix(taken.size());
  if (!take(end)) refuse("an open bracket");
  return taken;
}

CharSet SetParser::engine_set(std::string_view name) const {
  const bool is_imitated = dialect_ == Dialect::kImitated && (name == "w" || name == "[w]");
  const std::string engine = dialect_ == Dialect::kOniguruma || is_imitated ? "oniguruma:" : "fancy:";
  std::optional<CharSet> set = CharSet::named(engine + std::string(name));
  if (!set || name.find('|') != std::string_view::npos) refuse("the class " + std::string(name));
  return std::move(*set);
}

// fancy-regex folds the case of each part of a class, and Oniguruma only that of the whole.
CharSet SetParser::finish_part(const CharSet& set, bool is_negated) const {
  const CharSet folded = ignores_case_ && dialect_ != Dialect::kOniguruma ? set.in_any_case() : set;
  return is_negated ? ~folded : folded;
}

std::optional<CharSet> SetParser::take_named_set(bool in_class) {
  if (rest_.size() < 2 || rest_[0] != '\\') return std::nullopt;
  const char letter = lower(rest_[1]);
  if (std::string_view("dhpsw").find(letter) == std::string_view::npos) return std::nullopt;
  const bool is_negated = letter != rest_[1];
  rest_.remove_prefix(2);
  if (letter == 'p') return take_property(is_negated);
  const CharSet set = engine_set(letter == 'w' && in_class ? "[w]" : std::string_view(&letter, 1));
  return is_negated ? ~set : set;
}

CharSet SetParser::take_property(bool is_negated) {
  std::string_view written;
  if (take("{")) {
    is_negated = take("^") != is_negated;
    written = take_until("}");
  } else if (dialect_ == Dialect::kFancy && is_at_any_of("CLMNPSZ")) {
    written = rest_.substr(0, 1);
    rest_.remove_prefix(1);
  }
  std::string name;
  for (const char byte : written) {
    if (byte != ' ' && byte != '_' && byte != '-') name += lower(byte);
  }
  for (const std::string_view prefix : {"script=", "sc=", "generalcategory=", "gc="}) {
    if (dialect_ != Dialect::kOniguruma && name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  const std::optional<CharSet> set =
      std::ranges::all_of(name, is_letter) ? CharSet::named(name) : std::nullopt;
  if (!set) refuse("the property \\p{" + std::string(written) + "}");
  return finish_part(*set, is_negated);
}

char32_t SetParser::take_code_point(size_t digits) {
  const bool has_braces = (digits == 2 || dialect_ == Dialect::kFancy) && take("{");
  const std::string_view written = has_braces ? take_until("}") : rest_.substr(0, digits);
  if (!has_braces) rest_.remove_prefix(written.size());
  uint32_t value = 0;
  const auto [end, error] = std::from_chars(written.data(), written.data() + written.size(), value, 16);
  // To Oniguruma \xE9 is a byte, not a character.
  const bool is_byte = !has_braces && digits == 2 && value >= 0x80 && dialect_ != Dialect::kFancy;
  if (error != std::errc() || end != written.data() + written.size() || is_byte || written.size() > 8 ||
      (!has_braces && written.size() != digits) || value >= CharSet::kEnd || value >> 11 == 0xD800 >> 11) {
    refuse("an unusual hexadecimal escape");
  }
  return value;
}

char32_t SetParser::take_literal() {
  const bool is_escaped = take("\\");
  if (rest_.empty()) refuse("an early end");
  const auto [code_point, size] = utf8::decode(rest_.data());
  const std::string written(rest_.substr(0, size));
  rest_.remove_prefix(size);
  if (!is_escaped) return code_point;
  if (code_point == 'x') return take_code_point(2);
  if (code_point == 'u') return take_code_point(4);
  if (code_point == 'U' && dialect_ == Dialect::kFancy) return take_code_point(8);
  if (const size_t at = std::string_view("aefnrtv").find(written); at != std::string_view::npos) {
    return static_cast<char32_t>("\a\x1b\f\n\r\t\v"[at]);
  }
  const bool is_word_edge = (code_point == '<' || code_point == '>') && dialect_ != Dialect::kOniguruma;
  if (is_letter(written[0]) || (code_point >= '0' && code_point <= '9') || is_word_edge) {
    refuse("the escape \\" + written);
  }
  return code_point;
}

// NOLINTBEGIN(misc-no-recursion): kMostDepth bounds it.
CharSet SetParser::take_class(int depth) {
  if (depth > kMostDepth) refuse("classes nested too deeply");
  if (take(":")) {
    const bool is_negated = take("^");
    const std::string_view name = take_until(":]");
    if (depth == 0 || name.size() < 5) refuse("a class that starts with a colon");
    return finish_part(engine_set(name), is_negated);
  }
  const bool is_negated = take("^");
  CharSet set = take_union(depth, true);
  while (!take("]")) {
    const bool subtracts = !take("&&") && take("--");
    const CharSet other = take_union(depth, false);
    set = set & (subtracts ? ~other : other);
  }
  if (ignores_case_ && depth == 0 && dialect_ == Dialect::kOniguruma) {
    set = set.in_any_case();
    if (!is_negated && unicode::folds_to_several(set)) refuse("case folding of one character to several");
  }
  return is_negated ? ~set : set;
}

CharSet SetParser::take_union(int depth, bool is_first) {
  const auto is_at_operator = [&] {
    const bool subtracts = rest_.starts_with("--");
    if (rest_.starts_with("~~") || (subtracts && dialect_ != Dialect::kFancy)) refuse("an unusual class");
    return subtracts || rest_.starts_with("&&");
  };
  const auto is_at_range = [&] { return is_at_any_of("-") && !rest_.starts_with("-]") && !is_at_operator(); };
  if (is_at_operator() || (!is_first && is_at_any_of("]&-"))) refuse("an unusual class");
  CharSet set;
  do {
    if (std::optional<CharSet> part = take("[") ? take_class(depth + 1) : take_named_set(true)) {
      if (is_at_range()) refuse("a range that starts with a class");
      set = set | *part;
      continue;
    }
    const bool is_plain = !is_at_any_of("-]");
    const char32_t first = take_literal();
    char32_t last = first;
    if (is_at_range() && take("-")) {
      if (!is_plain || is_at_any_of("[&")) refuse("an unusual range");
      last = take_literal();
      if (last < first) refuse("a range that runs backwards");
    }
    set = set | CharSet(first, last);
  } while (!is_at_any_of("]") && !is_at_operator());
  return finish_part(set, false);
}
// NOLINTEND(misc-no-recursion)

}  // namespace tokenloom::regex
