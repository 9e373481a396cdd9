#pragma once

#include <array>
#include <limits>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "tokenizer/unigram/suffix_trie.hpp"
#include "tokenizer/unigram/unigram.hpp"

namespace tokenloom {

// The score of a piece that must not be found.
inline constexpr double kNever = -std::numeric_limits<double>::infinity();

// The longest piece that ends at a position tells all the others that end there: they are its suffixes.
// For "abcd" in a vocabulary that also has "cd" and "d":
//
//     Link     abcd -> cd -> d
//     Ending   scores {abcd, -inf, cd, d}
struct Link {
  double score;
  TokenId shorter;
  uint32_t characters;
};

// The pieces of 4, 3, 2 and 1 characters.
template <typename Score>
struct alignas(16) Ending {
  static constexpr size_t kPieces = 4;

  std::array<Score, kPieces> scores;
  std::array<TokenId, kPieces> ids;

  // Whether these are all the pieces, with their true scores. If not, the links must be followed, and every
  // score here is minus infinity.
  bool is_whole() const { return ids.back() != kNoId; }
  static constexpr TokenId kNoId = ~TokenId{0};
};

// What a search for the best path needs of a Unigram vocabulary. Its tables are by id, with one more entry,
// the last, for an unknown character.
struct ScoredPieces {
  std::shared_ptr<const SuffixTrie> trie;  // To ids.
  std::vector<Link> links;
  // In floats for the rules of `sentencepiece`.
  std::variant<std::vector<Ending<float>>, std::vector<Ending<double>>> endings;
  TokenId unknown_id;
  UnigramSpec::Rules rules;
  bool byte_fallback;
  std::array<std::optional<TokenId>, 256> byte_ids;

  TokenId unknown_character() const { return static_cast<TokenId>(links.size() - 1); }
};

}  // namespace tokenloom
