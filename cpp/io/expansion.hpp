#pragma once

#include <cstdint>

namespace tokenloom {

// A decoder must hold a whole Parquet page or zstd window. Real ones reach 2 GiB, so size alone cannot be
// refused. But text compresses 3 to 30 times, and what goes far beyond that fills memory from a tiny file.
constexpr uint64_t kHeldFreelyBytes = 512 << 20;
constexpr uint64_t kMostExpansion = 256;

constexpr bool expands_too_far(uint64_t stored_bytes, uint64_t held_bytes) {
  return held_bytes > kHeldFreelyBytes && held_bytes / kMostExpansion > stored_bytes;
}

}  // namespace tokenloom
