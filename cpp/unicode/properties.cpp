#include "unicode/properties.hpp"

#include <algorithm>

#include "unicode/utf8.hpp"

namespace tokenloom::unicode {
namespace {

constexpr CharInfo kKinds[] = {
#include "unicode/property_kinds_table.inc"
};

// A run's first code point, and then one byte with its kind.
constexpr uint32_t kRuns[] = {
#include "unicode/property_runs_table.inc"
};

constexpr CharInfo kNewerKinds[] = {
#include "unicode/newer_property_kinds_table.inc"
};
constexpr uint32_t kNewerRuns[] = {
#include "unicode/newer_property_runs_table.inc"
};

// Walks back over characters with the property `between`, and returns whether it then meets one with `first`.
// `seen` gathers the properties of those between.
bool follows(std::string_view text, const char* at, uint32_t first, uint32_t between, uint32_t& seen) {
  while (at != text.data()) {
    at = utf8::previous(at);
    const CharInfo info = PropertyTable::get()[utf8::decode(at).code_point];
    if (!info.has(between)) return info.has(first);
    seen |= info.properties;
  }
  return false;
}

}  // namespace

PropertyTable::PropertyTable(const CharInfo* kinds, std::span<const uint32_t> runs)
    : kinds_(kinds), runs_(runs) {
  for (const uint32_t* run = runs.data(); *run >> 8 < direct_.size(); ++run) {
    const size_t end = std::min<size_t>(run[1] >> 8, direct_.size());
    std::fill(direct_.begin() + (*run >> 8), direct_.begin() + end, static_cast<uint8_t>(*run));
  }
}

const PropertyTable& PropertyTable::get() {
  static const PropertyTable table(kKinds, kRuns);
  return table;
}

const PropertyTable& PropertyTable::newer() {
  static const PropertyTable table(kNewerKinds, kNewerRuns);
  return table;
}

uint8_t PropertyTable::search(char32_t code_point) const {
  return static_cast<uint8_t>(std::ranges::upper_bound(runs_, code_point << 8 | 0xFF)[-1]);
}

std::vector<char32_t> PropertyTable::edges_of(Property property) const {
  std::vector<char32_t> edges;
  for (const uint32_t run : runs_) {
    if (kinds_[run & 0xFF].has(property) == (edges.size() % 2 == 0)) edges.push_back(run >> 8);
  }
  return edges;
}

size_t skip_spaces(std::string_view text, size_t at) {
  const PropertyTable& table = PropertyTable::get();
  while (at < text.size()) {
    const auto [code_point, size] = utf8::decode(&text[at]);
    if (!table[code_point].has(kSpace)) break;
    at += size;
  }
  return at;
}

size_t skip_spaces_back(std::string_view text, size_t at, size_t limit) {
  const PropertyTable& table = PropertyTable::get();
  while (at > limit) {
    const auto [code_point, size] = utf8::decode(utf8::previous(text.data() + at));
    if (!table[code_point].has(kSpace)) break;
    at -= size;
  }
  return at;
}

bool is_inside_grapheme(std::string_view text, size_t at) {
  if (at == 0 || at == text.size()) return false;
  const PropertyTable& table = PropertyTable::get();
  const char* const before = utf8::previous(&text[at]);
  const CharInfo left = table[utf8::decode(before).code_point];
  const CharInfo right = table[utf8::decode(&text[at]).code_point];
  if (left.has(kControl) || right.has(kControl)) return *before == '\r' && text[at] == '\n';
  if (left.has(kPrepends) || right.has(kAttaches)) return true;
  if (right.has(kJamoVowelOrTail))
    return left.has(right.has(kTakesJamoVowel) ? kTakesJamoVowel : kTakesJamoTail);
  if (right.has(kTakesJamoVowel | kTakesJamoTail)) return left.has(kJamoLead);

  uint32_t seen = 0;
  constexpr char32_t kJoiner = 0x200D;
  if (right.has(kEmoji)) {
    return utf8::decode(before).code_point == kJoiner && follows(text, before, kEmoji, kExtendsEmoji, seen);
  }
  return right.has(kConsonant) && follows(text, &text[at], kConsonant, kExtendsConjunct | kLinker, seen) &&
         (seen & kLinker) != 0;
}

}  // namespace tokenloom::unicode
