#include "order/mixture/length_order.hpp"

#include <algorithm>
#include <numeric>

#include "base/random.hpp"

namespace tokenloom {
namespace {

// Where a group's length should lie, from 0 for the shortest to 2^64 for the longest. Multiples of the golden
// ratio cover that range evenly in any stretch of groups. Each 16 are swapped about, to hide their pattern.
uint64_t rank_of(uint64_t group, uint64_t key) {
  const uint64_t swapped = group ^ (hash_values(key, Purpose::kRowOrder, group / 16) % 16);
  return key + swapped * 0x9e3779b97f4a7c15;
}

std::vector<uint32_t> ascending(std::span<const uint64_t> values) {
  std::vector<uint32_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [values](uint32_t index) { return values[index]; });
  return order;
}

}  // namespace

std::vector<uint32_t> LengthOrder::arrange(std::span<const uint64_t> lengths, uint64_t first) const {
  std::vector<uint64_t> ranks(lengths.size());
  for (size_t i = 0; i < ranks.size(); ++i) ranks[i] = rank_of((first + i * step) / group, key);
  const std::vector<uint32_t> places = ascending(ranks);
  const std::vector<uint32_t> rows = ascending(lengths);
  std::vector<uint32_t> arranged(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) arranged[places[i]] = rows[i];
  return arranged;
}

}  // namespace tokenloom
