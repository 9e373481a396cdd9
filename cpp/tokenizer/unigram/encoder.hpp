#pragma once

#include <memory>

#include "tokenizer/unigram/pieces.hpp"
#include "tokenizer/word_scanner.hpp"

namespace tokenloom {

struct UnigramTables {
  ScoredPieces pieces;
  SpaceRules spaces;
  CutTable cuts;         // Where no piece, and no run of unknown text, can cross.
  double largest_score;  // In magnitude.
};

// `tables` must outlive the encoder.
std::unique_ptr<ModelEncoder> make_unigram_encoder(const UnigramTables& tables);

}  // namespace tokenloom
