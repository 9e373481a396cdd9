#pragma once

#include <memory>
#include <vector>

#include "order/row_source.hpp"

namespace tokenloom {

// The lanes that a rank's rows come from, when the next row is `row`.
std::vector<uint64_t> lanes_of_rank(uint64_t lanes, uint64_t rank, uint64_t ranks, uint64_t row);

// The streaming order: row k is the next that lane k mod V packs from its mixer's documents. `from` is null
// at the start. Throws StateError if it does not fit the data, or lacks a lane that the rows from `row` need.
// There is no `row` if the run is over.
std::unique_ptr<RowSource> open_streaming_order(const OrderSetup& setup, const OrderPosition* from,
                                                std::optional<uint64_t> row);

}  // namespace tokenloom
