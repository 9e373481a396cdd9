#pragma once

#include <cstdint>
#include <vector>

#include "tokenizer/split/chunk.hpp"

namespace tokenloom {

// Knows between which two wide characters a merge may happen. Everywhere else a word can be cut and its parts
// encoded on their own, which turns a clause of Chinese or Japanese into short pieces that a cache can hold.
// It may miss a cut, but never allows a wrong one.
class CutFilter {
 public:
  // A character as Chunk::wide_chars() has it.
  static constexpr uint16_t code_of(char32_t code_point) {
    return code_point > 0xFFFF ? Chunk::kAstral : static_cast<uint16_t>(code_point);
  }

  CutFilter();

  void forbid_between(uint16_t left, uint16_t right);
  // Bit i of `last_bytes` stands for the characters on the left whose last byte is 0x80 + i.
  void forbid_before(uint16_t right, uint64_t last_bytes = UINT64_MAX);
  void forbid_after(uint16_t left);

  // Sets the bit of each wide character that may be cut from a wide character before it. No cut is made
  // beside a character beyond U+FFFF.
  void add_cuts(const Chunk& chunk, Chunk::Masks& cuts) const;

 private:
  // The halves of forbid_before()'s masks, by code.
  std::vector<uint32_t> before_;
  // A bit for each hash of two codes.
  std::vector<uint32_t> pairs_;
  // A bit for each code. Empty for most vocabularies.
  std::vector<uint32_t> after_;
};

}  // namespace tokenloom
