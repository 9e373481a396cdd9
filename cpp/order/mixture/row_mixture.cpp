#include "order/mixture/row_mixture.hpp"

#include <algorithm>
#include <queue>

#include "base/random.hpp"

namespace tokenloom {

RowMixture::RowMixture(std::span<const uint64_t> quotas, uint64_t key) : sources_(quotas.size()), key_(key) {
  using Entry = std::pair<uint64_t, uint32_t>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> lightest;
  const auto add = [&](const Node& node) {
    lightest.emplace(node.rows, nodes_.size());
    nodes_.push_back(node);
  };
  for (uint32_t source = 0; source < quotas.size(); ++source) {
    if (quotas[source] > 0) add({quotas[source], 0, source, 0});
  }
  while (lightest.size() > 1) {
    const auto [light_rows, light] = lightest.top();
    lightest.pop();
    const auto [heavy_rows, heavy] = lightest.top();
    lightest.pop();
    const uint64_t rows = light_rows + heavy_rows;
    add({rows, (rows - 1) / light_rows + 1, light, heavy});
  }
}

RowMixture::Dealt RowMixture::deal(uint32_t number, uint64_t row, uint64_t cycle) const {
  const Node& node = nodes_[number];
  const uint64_t light_rows = nodes_[node.light].rows;
  const uint64_t key = hash_values(key_, cycle, number);
  const auto light_before = [&](uint64_t edge) {
    const uint64_t rounding = multiply_high(scramble(key + 2 * edge), node.rows);
    return static_cast<uint64_t>((__uint128_t{edge} * light_rows + rounding) / node.rows);
  };
  const uint64_t begin = row / node.block * node.block;
  const uint64_t size = std::min(node.block, node.rows - begin);
  Dealt dealt = {light_before(begin), false};
  const uint64_t in_block = light_before(begin + size) - dealt.light_before;  // At most 3.

  // Floyd's sampling of distinct places.
  Random random(scramble(key + 2 * begin + 1));
  uint64_t places[3] = {};
  for (uint64_t i = 0; i < in_block; ++i) {
    const uint64_t last = size - in_block + i;
    const uint64_t drawn = random.below(last + 1);
    const uint64_t place = places[i] = std::count(places, places + i, drawn) > 0 ? last : drawn;
    dealt.light_before += begin + place < row;
    dealt.is_light |= begin + place == row;
  }
  return dealt;
}

RowMixture::Draw RowMixture::at(uint64_t row) const {
  const uint64_t cycle = row / period();
  row %= period();
  auto number = static_cast<uint32_t>(nodes_.size() - 1);
  while (nodes_[number].block > 0) {
    const Dealt dealt = deal(number, row, cycle);
    row = dealt.is_light ? dealt.light_before : row - dealt.light_before;
    number = dealt.is_light ? nodes_[number].light : nodes_[number].heavy;
  }
  return {nodes_[number].light, cycle * nodes_[number].rows + row};
}

uint64_t RowMixture::row_of(Draw draw) const {
  const auto is_leaf = [&draw](const Node& node) { return node.block == 0 && node.light == draw.source; };
  auto child = static_cast<uint32_t>(std::ranges::find_if(nodes_, is_leaf) - nodes_.begin());
  const uint64_t cycle = draw.earlier / nodes_[child].rows;
  uint64_t row = draw.earlier % nodes_[child].rows;
  for (uint32_t number = child + 1; number < nodes_.size(); ++number) {
    const Node& node = nodes_[number];
    if (node.block == 0 || (node.light != child && node.heavy != child)) continue;
    // The last of the node's rows before which the child has had no more than `row`.
    uint64_t low = row;
    for (uint64_t high = node.rows; low + 1 < high;) {
      const uint64_t middle = low + (high - low) / 2;
      const uint64_t light = deal(number, middle, cycle).light_before;
      ((node.light == child ? light : middle - light) <= row ? low : high) = middle;
    }
    row = low;
    child = number;
  }
  return cycle * period() + row;
}

std::vector<uint64_t> RowMixture::counts_before(uint64_t row) const {
  const uint64_t cycle = row / period();
  std::vector<uint64_t> reached(nodes_.size());
  reached.back() = row % period();
  std::vector<uint64_t> counts(sources_);
  for (auto number = static_cast<uint32_t>(nodes_.size()); number-- > 0;) {
    const Node& node = nodes_[number];
    const uint64_t own = reached[number];
    if (node.block == 0) {
      counts[node.light] = cycle * node.rows + own;
      continue;
    }
    reached[node.light] = own == node.rows ? nodes_[node.light].rows : deal(number, own, cycle).light_before;
    reached[node.heavy] = own - reached[node.light];
  }
  return counts;
}

}  // namespace tokenloom
