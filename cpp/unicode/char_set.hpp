#pragma once

#include <compare>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace tokenloom::unicode {

// A set of code points.
class CharSet {
 public:
  static constexpr char32_t kEnd = 0x110000;

  CharSet() = default;
  explicit CharSet(char32_t only) : CharSet(only, only) {}
  CharSet(char32_t first, char32_t last) : edges_{first, last + 1} {}
  explicit CharSet(std::vector<char32_t> edges) : edges_(std::move(edges)) {}

  // A general category, script or binary property by a name in lower case without separators, or one of the
  // sets that tools/generate_char_sets.py names with a colon.
  static std::optional<CharSet> named(std::string_view name);

  bool contains(char32_t code_point) const;
  // Where the set starts, stops, starts again and so on.
  const std::vector<char32_t>& edges() const { return edges_; }

  CharSet operator~() const;
  CharSet operator|(const CharSet& other) const;
  CharSet operator&(const CharSet& other) const { return ~(~*this | ~other); }
  auto operator<=>(const CharSet&) const = default;

  // With every character that differs from a member only in case.
  CharSet in_any_case() const;

 private:
  std::vector<char32_t> edges_;
};

// Full case folding makes several characters of one, as "ss" of U+00DF. These say whether it does so to a
// member of `set`, and whether such a result can start with a member of `first` and then one of `second`.
bool folds_to_several(const CharSet& set);
bool starts_folded_character(const CharSet& first, const CharSet& second);

}  // namespace tokenloom::unicode
