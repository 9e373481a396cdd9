#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tokenloom {

// For group_by_length: arranges a pool of rows so that each `group` consecutive rows of the sequence are of
// like length.
//
// A group's number alone decides whether it gets short rows or long ones. So a group that spans two pools, or
// the pools of several lanes, gets rows of like length from each.
struct LengthOrder {
  uint64_t group = 0;
  uint64_t key = 0;
  uint64_t step = 1;  // From one of the pool's places in the sequence to the next: the number of lanes.

  // How many rows a pool should have. More pad less, and take longer to resume.
  uint64_t least_rows() const { return 64 * (group / step + (group % step > 0)); }
  uint64_t usual_rows() const { return least_rows() > 8192 ? least_rows() : 8192; }

  // For each of the pool's places, of which the first is row `first`: the index in `lengths` of its row.
  std::vector<uint32_t> arrange(std::span<const uint64_t> lengths, uint64_t first) const;
};

}  // namespace tokenloom
