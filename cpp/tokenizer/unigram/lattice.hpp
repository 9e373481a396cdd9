#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/buffer.hpp"
#include "tokenizer/byte_trie.hpp"
#include "tokenizer/unigram/unigram.hpp"

namespace tokenloom {

// What a search for the best path needs of a Unigram vocabulary.
struct ScoredPieces {
  std::shared_ptr<const ByteTrie> trie;  // To ids.
  std::vector<double> scores;  // By id, and one more. Minus infinity where there is no piece to find.
  TokenId unknown_id;
  double unknown_score;
  UnigramSpec::Rules rules;
  std::array<std::optional<TokenId>, 256> byte_ids;
  bool byte_fallback;
};

// Finds the segmentation with the highest score (Viterbi), with the references' rounding and ties.
class Lattice {
 public:
  explicit Lattice(const ScoredPieces& pieces) : pieces_(pieces) {}

  // By the rules of `tokenizers`.
  void encode(std::string_view text, Buffer<TokenId>& ids);

  // By the rules of `sentencepiece`, going on from `score`. Returns the score at the end.
  float encode_from(float score, std::string_view text, Buffer<TokenId>& ids);

  // As encode(), and returns by how much the path beat its closest rival at any of its nodes: 0 if it has
  // unknown text.
  double encode_with_margin(std::string_view text, Buffer<TokenId>& ids);

 private:
  struct Node {
    double score;
    uint64_t last;  // The size and id of the last piece on the best path to here.

    TokenId id() const { return static_cast<TokenId>(last); }
    size_t size() const { return last >> 32; }
  };

  template <typename Stored, bool kWithRivals>
  void search(std::string_view text, double start);
  // Returns whether the path has unknown text.
  bool append_path(std::string_view text, Buffer<TokenId>& ids);
  void append_unknown_backwards(std::string_view run, Buffer<TokenId>& ids) const;

  const ScoredPieces& pieces_;
  Buffer<Node> nodes_;     // By position.
  Buffer<double> rivals_;  // The second-best score at each position.
};

}  // namespace tokenloom
