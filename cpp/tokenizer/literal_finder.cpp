#include "tokenizer/literal_finder.hpp"

#include <algorithm>
#include <utility>

#include "tokenizer/scan.hpp"

namespace tokenloom {

using byte_lanes::Lanes;

LiteralFinder::LiteralFinder(std::vector<ByteTrie::Entry> literals) {
  std::array<int8_t, 256> seconds{};
  std::array<int8_t, 256> masks{};
  for (const auto& [key, value] : literals) {
    if (key.empty()) continue;
    const auto first = static_cast<uint8_t>(key[0]);
    const auto second = static_cast<int8_t>(key.size() > 1 ? key[1] : 0);
    if (!std::exchange(is_first_[first], true)) {
      seconds[first] = second;
      masks[first] = -1;
    }
    masks[first] &= key.size() > 1 ? ~(seconds[first] ^ second) : 0;
  }
  for (int first = 0; first < 256; ++first) {
    if (!is_first_[first]) continue;
    const Lanes mask = Lanes{} + masks[first];
    probes_.push_back({Lanes{} + static_cast<int8_t>(first), (Lanes{} + seconds[first]) & mask, mask});
  }
  trie_ = ByteTrie(std::move(literals));
}

const char* LiteralFinder::next_candidate(const char* at, const char* end) const {
  constexpr size_t kMostProbes = 12;  // Beyond this a table is faster.
  if (probes_.size() > kMostProbes) {
    return std::find_if(at, end, [this](char byte) { return is_first_[static_cast<uint8_t>(byte)]; });
  }
  if (probes_.size() == 1 && probes_[0].first[0] == '<') return find_literal(at, end, "<");
  return find_flagged(at, end, [this](Lanes bytes, Lanes next) {
    Lanes flags{};
    for (const Probe& probe : probes_) {
      flags |= (bytes == probe.first) & ((next & probe.second_mask) == probe.second);
    }
    return flags;
  });
}

LiteralFinder::Found LiteralFinder::find(std::string_view text, size_t from) const {
  if (empty()) return {};
  const char* const end = text.data() + text.size();
  for (const char* at = text.data() + from; (at = next_candidate(at, end)) != end; ++at) {
    const auto [size, value] = trie_.longest_prefix({at, end});
    const auto begin = static_cast<size_t>(at - text.data());
    if (size != 0) return {begin, begin + size, value};
  }
  return {};
}

}  // namespace tokenloom
