#pragma once

#include <span>

#include "rows/causal_rows.hpp"

namespace tokenloom {

// Copies planned rows into the arrays of a batch.
Batch collate_causal(std::span<const Row> rows, const CausalOptions& options, const ArrayPool& pool);

}  // namespace tokenloom
