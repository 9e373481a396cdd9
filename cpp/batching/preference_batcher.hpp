#pragma once

#include "batching/batcher.hpp"

namespace tokenloom {

// Pairs as all their chosen sides and then all their rejected ones, or single answers with their labels.
std::shared_ptr<const Batcher> preference_batcher(const Spec& spec);

}  // namespace tokenloom
