#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "simd/portable.hpp"
#include "tokenizer/bpe/merge_table.hpp"

namespace tokenloom {

// Turns an ASCII word into symbols, and does nearly half of its merges on the way.
//
// While two characters wait for their merge, nothing of a higher rank happens. So if every merge that could
// take one of them, or both, together with the neighbour on that side has a higher rank, theirs is certain.
class AsciiSymbols {
 public:
  static constexpr size_t kChars = 128;

  AsciiSymbols() = default;
  // `ids` has each character's token, or MergeTable::kNoToken.
  AsciiSymbols(std::span<const TokenId, kChars> ids, const MergeTable& table);

  // Call for each merge: with the last character of its left side and the first of its right.
  void record_crossing(char32_t last, char32_t first, uint32_t rank);

  // Returns the end of the symbols, which needs room for one for each byte, or null if a character is wide or
  // has no token.
  TokenId* write(std::string_view word, TokenId* out) const {
    if (((word.front() | word.back()) & 0x80) != 0) return nullptr;
    const auto* bytes = reinterpret_cast<const uint8_t*>(word.data());
    const Pair* const pairs = pairs_.data();
    uint32_t flaws = 0;
    uint32_t crossing_before = kNever;
    uint32_t is_free = 1;  // Not taken by a merge with the character before.
    const auto put = [&](const Pair& pair, uint32_t crossing_after) {
      const uint32_t merges = simd::as_number(pair.rank < std::min(crossing_before, crossing_after));
      flaws |= pair.ids[0];
      *out = pair.ids[merges];
      out += is_free;
      is_free = merges ^ 1;
      crossing_before = pair.crossing;
    };
    const Pair* pair = &pairs[index(bytes[0], bytes[word.size() > 1 ? 1 : 0])];
    for (size_t at = 2; at < word.size(); ++at) {
      const Pair* next = &pairs[index(bytes[at - 1], bytes[at])];
      put(*pair, next->crossing);
      pair = next;
    }
    if (word.size() > 1) put(*pair, kNever);
    put(pairs[index(bytes[word.size() - 1], 0)], 0);
    return flaws == MergeTable::kNoToken ? nullptr : out;
  }

 private:
  static constexpr uint16_t kNever = UINT16_MAX;  // Also stands for all higher ranks.

  struct Pair {
    TokenId ids[2] = {MergeTable::kNoToken, 0};  // Of the first character, and of their merge.
    uint16_t rank = kNever;
    uint16_t crossing = kNever;  // The lowest rank of any merge between the two.
  };

  // The first may be any byte. A wide second one reads some other entry, and is caught as the next first.
  static size_t index(size_t first, size_t second) { return first * kChars + second; }

  std::vector<Pair> pairs_;
};

}  // namespace tokenloom
