#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

// What the normalizers, added tokens and BERT's rules of `tokenizers` know about each character.
namespace tokenloom::unicode {

enum Property : uint32_t {
  kSpace = 1 << 0,
  kWord = 1 << 1,  // \w.
  kMark = 1 << 2,  // What StripAccents removes.
  kHasLowercase = 1 << 3,

  kChangesInNfd = 1 << 4,
  kChangesInNfkd = 1 << 5,
  kChangesInNfc = 1 << 6,  // Standing alone.
  kChangesInNfkc = 1 << 7,
  kComposesBack = 1 << 8,  // May compose with a character before it.

  kBertPunctuation = 1 << 9,
  kBertRemoved = 1 << 10,
  kBertIdeograph = 1 << 11,
  kBertAccent = 1 << 12,

  // For the bounds of graphemes.
  kControl = 1 << 13,
  kAttaches = 1 << 14,  // To the character before it.
  kPrepends = 1 << 15,
  kEmoji = 1 << 16,
  kExtendsEmoji = 1 << 17,
  kConsonant = 1 << 18,
  kLinker = 1 << 19,
  kExtendsConjunct = 1 << 20,
  kJamoLead = 1 << 21,
  kTakesJamoVowel = 1 << 22,
  kTakesJamoTail = 1 << 23,
  kJamoVowelOrTail = 1 << 24,

  kNumeric = 1 << 25,  // To the Digits pre-tokenizer.
};

struct CharInfo {
  uint32_t properties;
  uint8_t combining_class;

  bool has(uint32_t any_of) const { return (properties & any_of) != 0; }
};

class PropertyTable {
 public:
  static const PropertyTable& get();
  // That of `tokenizers` 1, whose parts follow newer versions of Unicode.
  static const PropertyTable& newer();

  CharInfo operator[](char32_t code_point) const {
    return kinds_[code_point < direct_.size() ? direct_[code_point] : search(code_point)];
  }

  // The code points at which the property starts, stops, starts again and so on.
  std::vector<char32_t> edges_of(Property property) const;

 private:
  PropertyTable(const CharInfo* kinds, std::span<const uint32_t> runs);
  uint8_t search(char32_t code_point) const;

  const CharInfo* kinds_;
  std::span<const uint32_t> runs_;
  std::array<uint8_t, 0x20000> direct_;
};

// The first position from `at` that is not white space.
size_t skip_spaces(std::string_view text, size_t at);
// The start of the white space that ends at `at`, but no less than `limit`.
size_t skip_spaces_back(std::string_view text, size_t at, size_t limit);

// Whether the characters on the two sides of `at` lie in one grapheme. It leaves out the pairing of regional
// indicators, which cannot make a grapheme of under six bytes: the only kind that a character map sees whole.
bool is_inside_grapheme(std::string_view text, size_t at);

}  // namespace tokenloom::unicode
