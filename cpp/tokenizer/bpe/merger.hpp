#pragma once

#include <memory>

#include "tokenizer/bpe/long_merger.hpp"
#include "tokenizer/bpe/merge_table.hpp"
#include "tokenloom/buffer.hpp"

namespace tokenloom {

// Applies merges to many words at once. Within a word each merge waits for the table reads of the one before,
// so the words take turns and their reads overlap. One thread's.
class Merger {
 public:
  explicit Merger(const MergeTable& table);
  ~Merger();

  // Appends one row of tokens for each row of symbols.
  void merge(const Ragged<TokenId>& symbols, Ragged<TokenId>& ids);

 private:
  struct Batches;

  const MergeTable& table_;
  std::unique_ptr<Batches> batches_;
  LongMerger long_merger_;
};

}  // namespace tokenloom
