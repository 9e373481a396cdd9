#pragma once

#include <span>
#include <string_view>

#include "tokenizer/model.hpp"
#include "tokenizer/vocabulary.hpp"
#include "unicode/properties.hpp"

namespace tokenloom {

struct WordPieceSpec {
  std::span<const Vocabulary::Piece> pieces;
  TokenId unknown_id;
  std::string_view continuation_prefix;
  size_t max_word_characters;  // A longer word is unknown.
  // For BertPreTokenizer. Without it, each text is one word.
  const unicode::PropertyTable* properties = &unicode::PropertyTable::get();
};

// BertPreTokenizer and WordPiece. The plain model lacks the pieces `special`, which is sorted.
ModelPair make_wordpiece(const WordPieceSpec& spec, std::span<const TokenId> special);

}  // namespace tokenloom
