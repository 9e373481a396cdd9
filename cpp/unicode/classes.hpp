#pragma once

#include <cstdint>

namespace tokenloom {

// The classes that pre-tokenizers' regular expressions tell apart. The splitter reads these numbers bit by
// bit, and tools/generate_classes.py writes them.
enum class CharClass : uint8_t {
  kCaseless = 0,  // Lm and Lo.
  kUpper = 1,     // Lu and Lt.
  kLower = 2,
  kMark = 3,
  kSpace = 4,
  kBlank = 5,  // Any other white space but CR and LF.
  kNewline = 6,
  kPunctuation = 8,  // P and S, but for the next two.
  kApostrophe = 9,
  kSlash = 10,
  kOther = 11,  // Control, format, private and unassigned characters.
  kDigit = 12,  // All of N.
  // A digit to the Digits pre-tokenizer, whose Unicode is newer, and kOther to a regular expression.
  kNewerDigit = 15,
};

// By code point, for those below U+10000.
const CharClass* basic_char_classes();

CharClass char_class(char32_t code_point);

}  // namespace tokenloom
