#pragma once

#include "batching/batcher.hpp"

namespace tokenloom {

// As `batcher`, with Batch::kept if the recipe has `keep`. Filler has 0 among numbers, and null among
// anything else.
std::shared_ptr<const Batcher> with_kept_fields(std::shared_ptr<const Batcher> batcher, const Spec& spec);

}  // namespace tokenloom
