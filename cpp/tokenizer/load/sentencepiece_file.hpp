#pragma once

#include <string_view>

#include "tokenizer/bpe/bpe.hpp"

namespace tokenloom {

// The fields of a SentencePiece .model that decide ids and decoding. The strings lie in the file's bytes.
struct SentencePieceFile {
  enum class Type : uint8_t { kUnigram = 1, kBpe, kWord, kCharacter };

  // Throws DataError for all that `sentencepiece` would refuse.
  explicit SentencePieceFile(std::string_view bytes);

  ScoredVocabulary vocabulary;
  TokenId unknown_id = 0;

  Type type = Type::kUnigram;
  bool whitespace_as_suffix = false;
  std::string_view unknown_surface = " \xE2\x81\x87 ";
  std::string_view eos_piece = "</s>";
  std::string_view pad_piece = "<pad>";

  struct Normalization {
    std::string_view character_map;
    bool add_dummy_prefix = true;
    bool remove_extra_whitespaces = true;
    bool escape_whitespaces = true;
  };
  Normalization normalizer;
  Normalization denormalizer;
};

}  // namespace tokenloom
