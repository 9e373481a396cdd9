#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/random.hpp"
#include "tokenizer/cache/huge_array.hpp"
#include "tokenloom/token_id.hpp"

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

  // As the first eight bytes of a Merge.
  static uint64_t pair_of(TokenId left, TokenId right) { return uint64_t{right} << 32 | left; }

  // Pairs are hashed into groups of a few.
  struct Group {
    uint32_t pilot;    // A number that sends the group's pairs to slots of their own.
    uint32_t members;  // A bit for each pair, chosen by its hash.
  };

  // What a hot loop keeps in registers.
  struct View {
    // The only place where this pair can be. Most pairs that are no merge get the first slot, which saves
    // them a cache miss.
    const Merge* slot(uint64_t pair) const {
      const uint64_t hashed = pair * factor;
      const Group& group = groups[hashed >> group_shift];
      return slots + place(hashed, group.pilot * (group.members >> member_bit(hashed) & 1));
    }
    void prefetch_group(uint64_t pair) const { __builtin_prefetch(groups + (pair * factor >> group_shift)); }
    size_t place(uint64_t hashed, uint32_t pilot) const { return multiply_high(hashed * pilot, slot_count); }
    static uint32_t member_bit(uint64_t hashed) { return (hashed >> 36) % 32; }

    const Merge* slots;
    const Group* groups;
    uint64_t factor;
    uint64_t slot_count;
    uint64_t group_shift;
  };
  View view() const { return view_; }

  const Merge* find(TokenId left, TokenId right) const {
    const Merge* slot = view_.slot(pair_of(left, right));
    return slot->left == left && slot->right == right ? slot : nullptr;
  }

 private:
  bool place_all(std::span<const Merge> merges);

  HugeArray<Merge> slots_;
  HugeArray<Group> groups_;
  View view_{};
};

}  // namespace tokenloom
