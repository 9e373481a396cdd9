#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "order/workers.hpp"
#include "tokenloom/source.hpp"

namespace tokenloom {

// One pass over a source's index, which leaves a few running totals for each group of documents.
struct IndexPass {
  uint64_t key = 0;  // Of all that the totals depend on, but the documents themselves.
  uint64_t group_size = 0;
  size_t columns = 1;
  // Adds the amounts of documents [first, end) to `amounts`. Called by several threads at once.
  std::function<void(uint64_t first, uint64_t end, std::span<uint64_t> amounts)> measure;
};

// For each column, the total before each group, and then that of all groups. It comes from the file that an
// earlier call left, if that is whole.
std::vector<std::vector<uint64_t>> index_table(const Source& source, const IndexPass& pass, Workers& workers);

// The place of the last running total that does not pass `value`.
inline size_t last_at_most(const std::vector<uint64_t>& totals, uint64_t value) {
  return static_cast<size_t>(std::ranges::upper_bound(totals, value) - totals.begin()) - 1;
}

}  // namespace tokenloom
