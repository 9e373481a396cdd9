#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tokenizer/bpe/bpe.hpp"
#include "tokenizer/vocabulary.hpp"
#include "tokenloom/buffer.hpp"
#include "tokenloom/json.hpp"
#include "unicode/properties.hpp"

namespace tokenloom {

// A key that we add to the model of a live object's serialised form. Its scores are then read to the nearest
// double, which is what the object holds, and not as the reference reads a file.
inline constexpr std::string_view kExactScores = "tokenloom_exact_scores";

// The version of our own form for the vocabularies of `tiktoken`, which no other library reads. It lists no
// merges, and its added tokens have the ids that it gives them.
inline constexpr std::string_view kRanksVersion = "tokenloom-ranks-1";

// A tokenizer.json. The two long lists are read straight from the text, which must outlive this.
struct TokenizerJson {
  enum class Format : uint8_t { kFirst, kSecond, kRanks };

  // Throws DataError.
  explicit TokenizerJson(std::string_view text);

  // What the library that defines the format knows of Unicode.
  const unicode::PropertyTable& properties() const {
    return format == Format::kSecond ? unicode::PropertyTable::newer() : unicode::PropertyTable::get();
  }
  bool has_ranks() const { return format == Format::kRanks; }

  Json root;   // Without `model`.
  Json model;  // Without `vocab` and `merges`.
  std::string model_type;
  Format format = Format::kFirst;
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
