#include "tokenloom/holdout.hpp"

#include "base/random.hpp"

namespace tokenloom {

bool Holdout::keeps(uint64_t text_hash) const {
  return (Random(hash_values(Purpose::kHoldout, text_hash)).unit() < fraction) == validation;
}

}  // namespace tokenloom
