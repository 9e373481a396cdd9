#include "tokenizer/bpe/merge_table.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "base/hash.hpp"

namespace tokenloom {

MergeTable::MergeTable(std::span<const Merge> merges)
    : slots_(merges.size() + merges.size() / 4 + 16), groups_(std::bit_ceil(merges.size() / 7 + 2)) {
  view_ = {slots_.data(), groups_.data(), 0, slots_.size(),
           static_cast<uint64_t>(64 - std::countr_zero(groups_.size()))};
  uint64_t attempt = 0;
  do view_.factor = scramble(++attempt) | 1;
  while (!place_all(merges));
}

bool MergeTable::place_all(std::span<const Merge> merges) {
  const auto hash = [this](const Merge& merge) { return pair_of(merge.left, merge.right) * view_.factor; };
  std::vector<uint32_t> firsts(groups_.size() + 1);
  for (const Merge& merge : merges) ++firsts[hash(merge) >> view_.group_shift];
  std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());
  // Each group is filled from its end, which puts later merges first.
  std::vector<Merge> grouped(merges.size());
  for (const Merge& merge : merges) grouped[--firsts[hash(merge) >> view_.group_shift]] = merge;

  // Big groups are the hardest to place, so they go first.
  constexpr size_t kBig = 16;
  std::vector<uint32_t> by_size[kBig + 1];
  for (uint32_t group = 0; group < groups_.size(); ++group) {
    by_size[kBig - std::min<size_t>(firsts[group + 1] - firsts[group], kBig)].push_back(group);
  }

  // No lookup asks for two ends of a word.
  std::fill_n(slots_.data(), slots_.size(), Merge{kNoToken, kNoToken, 0, 0});
  std::vector<uint8_t> taken(slots_.size());
  std::vector<Merge> members;
  const auto try_pilot = [&](uint32_t pilot) {
    size_t placed = 0;
    for (; placed < members.size(); ++placed) {
      if (std::exchange(taken[view_.place(hash(members[placed]), pilot)], 1) != 0) break;
    }
    if (placed == members.size()) return true;
    while (placed > 0) taken[view_.place(hash(members[--placed]), pilot)] = 0;
    return false;
  };
  for (const std::vector<uint32_t>& same_size : by_size) {
    for (const uint32_t group : same_size) {
      members.clear();
      for (const Merge& merge :
           std::span(grouped).subspan(firsts[group], firsts[group + 1] - firsts[group])) {
        const auto same_pair = [&](const Merge& other) { return hash(other) == hash(merge); };
        if (std::none_of(members.begin(), members.end(), same_pair)) members.push_back(merge);
      }
      uint32_t pilot = 0;
      uint32_t tries = 0;
      do {
        if (++tries == 1 << 16) return false;
        pilot = static_cast<uint32_t>(scramble(tries)) | 1;
      } while (!try_pilot(pilot));
      groups_[group] = {pilot, 0};
      for (const Merge& merge : members) {
        groups_[group].members |= uint32_t{1} << View::member_bit(hash(merge));
        slots_[view_.place(hash(merge), pilot)] = merge;
      }
    }
  }
  return true;
}

}  // namespace tokenloom
