#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tokenizer/byte_trie.hpp"
#include "tokenizer/unigram/unigram.hpp"
#include "tokenloom/buffer.hpp"

namespace tokenloom {

// What a search for the best path needs of a Unigram vocabulary.
struct ScoredPieces {
  ByteTrie trie;  // To ids.
  // By id, with minus infinity where there is no piece to find. One more, the last, is for an unknown
  // character.
  std::vector<double> scores;
  TokenId unknown_id;
  UnigramSpec::Rules rules;
  bool byte_fallback;
  std::array<std::optional<TokenId>, 256> byte_ids;
};

// Finds the segmentation with the highest score (Viterbi), with the references' rounding and ties.
//
// Where a walk through the trie ends, and which piece wins, cannot be predicted. So the walks from hundreds
// of positions advance together, a byte in each round, and one flat loop then weighs the pieces that they
// found.
class Lattice {
 public:
  explicit Lattice(const ScoredPieces& pieces) : pieces_(pieces) {}

  // Goes on from `score`, and returns the score at the end. Score is float or double.
  template <typename Score>
  Score encode_from(Score score, std::string_view text, Buffer<TokenId>& ids);

  // Searches each word from the score 0, in doubles. next_path() then appends their ids, a word in each call.
  void search_words(std::span<const std::string_view> words);
  // Returns by how much the path beat its closest rival at any of its nodes: 0 if it has unknown text.
  double next_path(size_t word_size, Buffer<TokenId>& ids);

 private:
  static constexpr size_t kBlock = 256;  // Positions whose walks advance together.
  // For each position of a block, one further on: how many edges start there.
  using Places = std::array<uint32_t, kBlock + 1>;
  // A piece's size and id in one number, which can be chosen without a branch.
  using Piece = uint64_t;

  struct Node {
    double score;
    Piece last;  // On the best path to here.
  };
  struct Walk {
    uint32_t base_and_label;
    uint16_t begin;       // In the block.
    uint16_t first_size;  // Of the character there, which is walked before the rounds.
  };
  struct Edge {
    Piece piece;
    size_t begin;  // In the block.
  };

  void set_text(std::span<const std::string_view> words, double start);
  // Each returns how many walks go on.
  size_t start_walks(const char* text, size_t size, Places& places);
  size_t advance_walks(const char* text, size_t count, size_t depth, Places& places);
  void find_edges(const char* text, size_t size);
  template <typename Score, bool kWithRivals>
  void search();
  // Returns whether the path has unknown text.
  bool append_path(size_t begin, size_t end, Buffer<TokenId>& ids) const;
  void append_unknown_backwards(std::string_view run, Buffer<TokenId>& ids) const;

  const ScoredPieces& pieces_;
  Buffer<char> text_;      // The words, each followed by a byte that is in no piece.
  Buffer<Node> nodes_;     // By position.
  Buffer<double> rivals_;  // The second-best score at each position.
  size_t next_word_ = 0;

  std::array<Walk, kBlock> walks_{};
  std::array<ByteTrie::Node, kBlock> reached_;
  Buffer<Edge> found_;
  Buffer<Edge> edges_;  // Of one block, by their start.
};

}  // namespace tokenloom
