#pragma once

#include "tokenizer/bpe/char_model.hpp"
#include "tokenizer/bpe/cut_filter.hpp"
#include "tokenizer/split/chunk.hpp"

namespace tokenloom {

// Gives a model with no pre-tokenizer its words: a text is cut between any two characters that are not
// neighbours in any token.
class CharCuts {
 public:
  CharCuts(const CharVocabulary& vocabulary, bool split_at_spaces);

  // The chunk must have spaces in place of U+2581. Its first bit is always set.
  void find(const Chunk& chunk, Chunk::Masks& cuts) const;

 private:
  // For pairs with an ASCII character. Each character on the left is in one of eight groups, and each on the
  // right has the groups that it can join. All wide characters share the last entry.
  simd::AsciiTable group_{};
  simd::AsciiTable joins_{};
  CutFilter wide_pairs_;
};

}  // namespace tokenloom
