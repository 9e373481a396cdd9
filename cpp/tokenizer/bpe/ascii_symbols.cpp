#include "tokenizer/bpe/ascii_symbols.hpp"

namespace tokenloom {

AsciiSymbols::AsciiSymbols(std::span<const TokenId, kChars> ids, const MergeTable& table)
    : pairs_(index(255, 255) + 1) {
  for (size_t first = 0; first < kChars; ++first) {
    for (size_t second = 0; second < kChars; ++second) {
      Pair& pair = pairs_[index(first, second)];
      pair.ids[0] = ids[first];
      const Merge* merge = ids[first] == MergeTable::kNoToken ? nullptr : table.find(ids[first], ids[second]);
      if (merge == nullptr || merge->rank >= kNever) continue;
      pair.ids[1] = merge->merged;
      pair.rank = static_cast<uint16_t>(merge->rank);
    }
  }
}

void AsciiSymbols::record_crossing(char32_t last, char32_t first, uint32_t rank) {
  if (last >= kChars || first >= kChars) return;
  uint16_t& crossing = pairs_[index(last, first)].crossing;
  crossing = static_cast<uint16_t>(std::min<uint32_t>(crossing, rank));
}

}  // namespace tokenloom
