#include "unicode/char_set.hpp"

#include <algorithm>
#include <charconv>
#include <string>

namespace tokenloom::unicode {
namespace {

constexpr struct {
  std::string_view names;      // Each between two bars.
  std::string_view distances;  // From edge to edge, each before a space.
} kNamedSets[] = {
#include "unicode/char_sets_table.inc"
};

// The variants of a character form a cycle.
constexpr struct {
  char32_t code_point, next;
} kCaseVariants[] = {
#include "unicode/case_variants_table.inc"
};

constexpr struct {
  char32_t code_point, first, second;
} kCaseExpansions[] = {
#include "unicode/case_expansions_table.inc"
};

char32_t next_variant(char32_t code_point) {
  return std::ranges::lower_bound(kCaseVariants, code_point, {},
                                  [](const auto& one) { return one.code_point; })
      ->next;
}

}  // namespace

std::optional<CharSet> CharSet::named(std::string_view name) {
  const std::string key = std::string("|").append(name).append("|");
  for (const auto& [names, distances] : kNamedSets) {
    if (names.find(key) == std::string_view::npos) continue;
    CharSet set;
    char32_t edge = 0;
    for (const char *at = distances.data(), *end = at + distances.size(); at != end;) {
      uint32_t distance = 0;
      at = std::from_chars(at, end, distance).ptr + 1;
      set.edges_.push_back(edge += distance);
    }
    return set;
  }
  return std::nullopt;
}

bool CharSet::contains(char32_t code_point) const {
  return (std::ranges::upper_bound(edges_, code_point) - edges_.begin()) % 2 == 1;
}

CharSet CharSet::operator~() const {
  constexpr char32_t kAll[] = {0, kEnd};
  CharSet others;
  std::ranges::set_symmetric_difference(edges_, kAll, std::back_inserter(others.edges_));
  return others;
}

CharSet CharSet::operator|(const CharSet& other) const {
  CharSet both;
  size_t mine = 0;
  size_t theirs = 0;
  while (mine < edges_.size() || theirs < other.edges_.size()) {
    const char32_t my_edge = mine < edges_.size() ? edges_[mine] : kEnd + 1;
    const char32_t their_edge = theirs < other.edges_.size() ? other.edges_[theirs] : kEnd + 1;
    const char32_t edge = std::min(my_edge, their_edge);
    mine += my_edge == edge ? 1 : 0;
    theirs += their_edge == edge ? 1 : 0;
    if ((mine | theirs) % 2 != both.edges_.size() % 2) both.edges_.push_back(edge);
  }
  return both;
}

CharSet CharSet::in_any_case() const {
  std::vector<char32_t> added;
  for (const auto& [code_point, next] : kCaseVariants) {
    if (!contains(code_point)) continue;
    for (char32_t variant = next; !contains(variant); variant = next_variant(variant))
      added.push_back(variant);
  }
  std::ranges::sort(added);
  CharSet variants;
  for (const char32_t variant : added) {
    const bool extends_last = !variants.edges_.empty() && variants.edges_.back() == variant;
    extends_last ? variants.edges_.pop_back() : variants.edges_.push_back(variant);
    variants.edges_.push_back(variant + 1);
  }
  return *this | variants;
}

bool folds_to_several(const CharSet& set) {
  return std::ranges::any_of(kCaseExpansions,
                             [&](const auto& fold) { return set.contains(fold.code_point); });
}

bool starts_folded_character(const CharSet& first, const CharSet& second) {
  return std::ranges::any_of(kCaseExpansions, [&](const auto& fold) {
    return first.contains(fold.first) && second.contains(fold.second);
  });
}

}  // namespace tokenloom::unicode
