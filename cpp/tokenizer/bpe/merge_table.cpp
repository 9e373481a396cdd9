#include "tokenizer/bpe/merge_table.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "base/hash.hpp"

namespace tokenloom {

MergeTable::MergeTable(std::span<const Merge> merges)
    : slots_(merges.size() + merges.size() / 4 + 16), pilots_(std::bit_ceil(merges.size() / 4 + 2)) {
  view_ = {slots_.data(), pilots_.data(), 0, slots_.size(),
           static_cast<uint64_t>(64 - std::countr_zero(pilots_.size()))};
  uint64_t attempt = 0;
  do view_.factor = scramble(++attempt) | 1;
  while (!place_all(merges));
}

bool MergeTable::place_all(std::span<const Merge> merges) {
  const auto hash = [this](const Merge& merge) { return view_.hash(merge.left, merge.right); };
  std::vector<uint32_t> firsts(pilots_.size() + 1);
  for (const Merge& merge : merges) ++firsts[hash(merge) >> view_.group_shift];
  std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());
  // Each group is filled from its end, which puts later merges first.
  std::vector<Merge> grouped(merges.size());
  for (const Merge& merge : merges) grouped[--firsts[hash(merge) >> view_.group_shift]] = merge;

  // Big groups are the hardest to place, so they go first.
  constexpr size_t kBig = 16;
  std::vector<uint32_t> by_size[kBig + 1];
  for (uint32_t group = 0; group < pilots_.size(); ++group) {
    by_size[kBig - std::min<size_t>(firsts[group + 1] - firsts[group], kBig)].push_back(group);
  }

  // No lookup asks for two ends of a word.
  std::fill_n(slots_.data(), slots_.size(), Merge{kNoToken, kNoToken, 0, 0});
  std::vector<uint8_t> taken(slots_.size());
  std::vector<Merge> members;
  const auto try_pilot = [&](uint16_t pilot) {
    size_t placed = 0;
    for (; placed < members.size(); ++placed) {
      if (std::exchange(taken[view_.place(hash(members[placed]), pilot)], 1) != 0) break;
    }
    if (placed == members.size()) return true;
    while (placed > 0) taken[view_.place(hash(members[--placed]), pilot)] = 0;
    return false;
  };
  for (const std::vector<uint32_t>& groups : by_size) {
    for (const uint32_t group : groups) {
      members.clear();
      for (const Merge& merge :
           std::span(grouped).subspan(firsts[group], firsts[group + 1] - firsts[group])) {
        const auto same_pair = [&](const Merge& other) { return hash(other) == hash(merge); };
        if (std::none_of(members.begin(), members.end(), same_pair)) members.push_back(merge);
      }
      uint16_t pilot = 0;
      while (!try_pilot(pilot)) {
        if (++pilot == 0) return false;
      }
      pilots_[group] = pilot;
      for (const Merge& merge : members) slots_[view_.place(hash(merge), pilot)] = merge;
    }
  }
  return true;
}

}  // namespace tokenloom
