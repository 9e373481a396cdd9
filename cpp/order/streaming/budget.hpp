#pragma once

#include "order/row_source.hpp"
#include "order/streaming/source_stream.hpp"

namespace tokenloom {

// What one source gets, in one lane, of what all sources share. `share` is its part of the mix.

// Its window. With a shuffle this is part of the order.
WindowLimits window_of(const OrderSetup& setup, double share);
// Its buffers and jobs, on a rank that runs `own_lanes` lanes.
ReadAhead read_ahead_of(const OrderSetup& setup, double share, size_t own_lanes);

}  // namespace tokenloom
