#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tokenizer/bpe/bpe.hpp"
#include "tokenizer/vocabulary.hpp"
#include "tokenloom/buffer.hpp"
#include "tokenloom/json.hpp"

namespace tokenloom {

// A key that we add to the model of a live object's serialised form. Its scores are then read to the nearest
// double, which is what the object holds, and not as the reference reads a file.
inline constexpr std::string_view kExactScores = "tokenloom_exact_scores";

// A tokenizer.json. The two long lists are read straight from the text, which must outlive this.
struct TokenizerJson {
  // Throws DataError.
  explicit TokenizerJson(std::string_view text);

  Json root;   // Without `model`.
  Json model;  // Without `vocab` and `merges`.
  std::string model_type;
  std::vector<Vocabulary::Piece> pieces;
  std::vector<double> scores;  // By id, for Unigram.
  std::vector<BpeVocabulary::Merge> merges;

  Buffer<char> unescaped;  // Holds the strings that do not lie in the text.
};

// The steps of a normalizer, pre-tokenizer, post-processor or decoder, with every Sequence opened.
std::vector<const Json*> steps_of(const Json& part);

inline const std::string& type_of(const Json& step) { return step.at("type").as_string(); }

inline bool flag_or(const Json& value, bool if_absent) {
  return value.is_null() ? if_absent : value.as_bool();
}

// Throws DataError unless the value can be an id.
TokenId as_token_id(const Json& value);

}  // namespace tokenloom
