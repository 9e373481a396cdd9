#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/token_id.hpp"
#include "tokenizer/cache/huge_array.hpp"

namespace tokenloom {

// Two neighbours become `merged`. The lowest rank goes first, and the leftmost among equals.
struct Merge {
  TokenId left;
  TokenId right;
  uint32_t rank;
  TokenId merged;
};

// The merges by their pair. The hash is perfect, so a lookup reads one slot and has no branch to mispredict.
class MergeTable {
 public:
  static constexpr uint32_t kMaxRanks = 1 << 25;
  // In no merge, and no vocabulary's.
  static constexpr TokenId kNoToken = UINT32_MAX;

  // Of two merges with the same pair, the later one counts.
  explicit MergeTable(std::span<const Merge> merges);

  // What a hot loop keeps in registers.
  struct View {
    // The only place where this pair can be.
    const Merge* slot(TokenId left, TokenId right) const {
      const uint64_t hashed = hash(left, right);
      return slots + place(hashed, pilots[hashed >> group_shift]);
    }
    uint64_t hash(TokenId left, TokenId right) const { return (uint64_t{right} << 32 | left) * factor; }
    size_t place(uint64_t hashed, uint16_t pilot) const {
      return ((hashed ^ (hashed >> 32) ^ pilot) * 0xbf58476d1ce4e5b9 >> 32) * slot_count >> 32;
    }

    const Merge* slots;
    // Pairs are hashed into small groups. Each group has a number that sends its pairs to free slots.
    const uint16_t* pilots;
    uint64_t factor;
    uint64_t slot_count;
    uint64_t group_shift;
  };
  View view() const { return view_; }

  const Merge* find(TokenId left, TokenId right) const {
    const Merge* slot = view_.slot(left, right);
    return slot->left == left && slot->right == right ? slot : nullptr;
  }

 private:
  bool place_all(std::span<const Merge> merges);

  HugeArray<Merge> slots_;
  std::vector<uint16_t> pilots_;
  View view_{};
};

}  // namespace tokenloom
