#pragma once

#include <string_view>
#include <vector>

#include "tokenizer/normalize/normalizer.hpp"

// The two libraries apply one character map in different ways. Both factories throw DataError for a damaged
// map.
namespace tokenloom {

// As `tokenizers`: a short grapheme is replaced whole by the shortest rule for its start.
NormalizerPtr make_precompiled_normalizer(std::string_view character_map);

struct SentencePieceNormalization {
  std::string_view character_map;
  std::vector<std::string_view> protected_pieces;  // The user-defined ones, which no rule changes.
  bool remove_extra_whitespaces = true;
  bool adds_prefix = false;  // A space before the result, even an empty one.
};

// As `sentencepiece`: the longest rule at each position. Spaces stay spaces.
NormalizerPtr make_sentencepiece_normalizer(const SentencePieceNormalization& rules);

}  // namespace tokenloom
