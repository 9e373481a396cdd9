#pragma once

#include <span>
#include <string_view>

#include "tokenizer/unigram/pieces.hpp"
#include "tokenloom/buffer.hpp"

namespace tokenloom {

// Finds the segmentation with the highest score (Viterbi), with the references' rounding and ties. `Score` is
// the type in which the reference adds. Position p lies after the text's p-th character.
template <typename Score>
class Lattice {
 public:
  explicit Lattice(const ScoredPieces& pieces)
      : pieces_(pieces), endings_(std::get<std::vector<Ending<Score>>>(pieces.endings).data()) {}

  // Goes on from `score`, and returns the score at the end.
  Score encode_from(Score score, std::string_view text, Buffer<TokenId>& ids);

  // Searches each word from the score 0, in doubles. next_path() then appends their ids, a word in each call.
  void find_pieces(std::span<const std::string_view> words);
  // Returns by how much the path beat its closest rival at any of its nodes: 0 if it has unknown text.
  double next_path(Buffer<TokenId>& ids);

 private:
  static constexpr size_t kShort = Ending<Score>::kPieces;

  // The piece by which the best path reaches a position.
  struct Choice {
    TokenId id;
    size_t characters;
  };
  struct Weighed {
    Choice choice;
    double score;
    double rival;  // The second-best score.
  };

  // `best` has the highest score at each position, and `Sum` is the type in which scores are added.
  template <typename Sum>
  void add_scores(Sum* best, size_t begin, size_t end) const;
  template <typename Sum>
  Weighed weigh(const Sum* best, size_t end) const;
  void mark_winners(const Score* best, size_t begin, size_t end);
  // Returns whether the path has unknown text.
  template <typename Choose>
  bool append_path(size_t begin, size_t end, const Choose& choose, Buffer<TokenId>& ids) const;
  void append_unknown_backwards(size_t begin, size_t end, Buffer<TokenId>& ids) const;

  const ScoredPieces& pieces_;
  const Ending<Score>* endings_;

  // By position. Each word starts at a position of its own, whose code is 0.
  Buffer<SuffixTrie::Code> codes_;
  Buffer<const char*> places_;
  Buffer<TokenId> longest_;
  Buffer<Score> best_;
  Buffer<double> best_in_word_;
  Buffer<uint8_t> winners_;  // The winning piece's characters, or 0 where weigh() must tell.

  Buffer<size_t> word_ends_;
  size_t next_word_ = 0;
};

}  // namespace tokenloom
