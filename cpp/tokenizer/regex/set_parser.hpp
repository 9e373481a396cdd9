#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tokenizer/regex/syntax.hpp"

namespace tokenloom::regex {

// Reads the parts of a pattern that stand for one character: literals, escapes and classes.
class SetParser {
 protected:
  static constexpr int kMostDepth = 32;

  SetParser(std::string_view pattern, Dialect dialect) : rest_(pattern), dialect_(dialect) {}

  // Throws Unsupported.
  [[noreturn]] static void refuse(const std::string& what);

  bool take(std::string_view text);
  bool is_at_any_of(std::string_view bytes) const;

  // \s, \p{L} and their like. Takes nothing if there is none.
  std::optional<CharSet> take_named_set(bool in_class);
  // As it stands, or escaped.
  char32_t take_literal();
  // After its opening bracket.
  CharSet take_class(int depth);

  std::string_view rest_;
  const Dialect dialect_;
  bool ignores_case_ = false;

 private:
  std::string_view take_until(std::string_view end);
  char32_t take_code_point(size_t digits);
  CharSet take_property(bool is_negated);
  CharSet take_union(int depth, bool is_first);
  CharSet engine_set(std::string_view name) const;
  CharSet finish_part(const CharSet& set, bool is_negated) const;
};

}  // namespace tokenloom::regex
