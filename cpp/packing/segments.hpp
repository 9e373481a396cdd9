#pragma once

#include <cstdint>

#include "json/spec.hpp"

namespace tokenloom {

// What a recipe asks of a row's segments. By default, nothing.
struct SegmentRule {
  uint64_t multiple = 1;       // Each is padded to a multiple of this, which seq_len is too.
  uint64_t most = UINT64_MAX;  // Documents in a row.

  static SegmentRule of(const Spec& spec) {
    return {spec.limit("pad_documents_to").value_or(1), spec.limit("max_segments").value_or(UINT64_MAX)};
  }

  bool has_most() const { return most != UINT64_MAX; }
  bool is_set() const { return multiple > 1 || has_most(); }
  uint64_t padded(uint64_t length) const {
    return multiple == 1 ? length : (length + multiple - 1) / multiple * multiple;
  }
};

}  // namespace tokenloom
