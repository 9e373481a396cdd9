#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/interruption.hpp"
#include "tokenizer/bpe/merge_table.hpp"
#include "tokenloom/buffer.hpp"

namespace tokenloom {

// Applies merges to a word of any length, in time linear in that length. One thread's.
class LongMerger {
 public:
  explicit LongMerger(const MergeTable& table) : table_(table) {}

  // Appends the word's tokens.
  void merge(std::span<const TokenId> symbols, Buffer<TokenId>& ids);

 private:
  struct Node {
    TokenId id;
    uint32_t previous;
    uint32_t next;
    const Merge* merge;  // With the next node.
  };

  bool merge_in_windows(std::span<const TokenId> symbols, size_t window, Buffer<TokenId>& ids);
  void merge_window(std::span<const TokenId> symbols);
  void offer(uint32_t left);

  const MergeTable& table_;
  std::vector<Node> nodes_;
  std::vector<uint64_t> heap_;  // Rank, then place.
  InterruptionTicker ticker_;
};

}  // namespace tokenloom
