#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "tokenizer/bpe/bpe.hpp"
#include "tokenizer/model.hpp"
#include "tokenizer/vocabulary.hpp"

namespace tokenloom {

struct UnigramSpec {
  // `tokenizers` adds scores in doubles, from 0 in each word. `sentencepiece` carries one float through the
  // whole text, so its rounding, and with it the best path, depends on all that came before.
  enum class Rules : uint8_t { kTokenizers, kSentencePiece };

  struct Piece {
    std::string_view text;  // With U+2581 for a space.
    TokenId id;
    double score;
  };

  Rules rules = Rules::kTokenizers;
  std::vector<Piece> pieces;  // Those that may be found in a text.
  TokenId unknown_id = 0;
  double unknown_score = 0;
  bool byte_fallback = false;
  SpaceRules spaces;
};

// Expects text in which each U+2581 has been turned into a space. The plain model lacks the pieces `special`.
// Both are null if a score is so large that sums could overflow.
ModelPair make_unigram(const UnigramSpec& spec, const Vocabulary& vocabulary,
                       std::span<const TokenId> special);

}  // namespace tokenloom
