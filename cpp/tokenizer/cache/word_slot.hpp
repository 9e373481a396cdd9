#pragma once

#include <cstdint>

#include "base/token_id.hpp"
#include "simd/portable.hpp"

namespace tokenloom {

// The first 15 bytes of a word, padded with zeros, and then its size, capped at 16.
struct WordKey {
  static constexpr size_t kMaxBytes = 15;

  uint64_t low;
  uint64_t high;

  // Reads 16 bytes whatever the size.
  static WordKey of(const char* word, size_t size) {
    const Shape& shape = kShapes[std::min(size, kMaxBytes + 1)];
    return {simd::load<uint64_t>(word) & shape.low,
            (simd::load<uint64_t>(word + 8) & shape.high) | shape.size};
  }

  static constexpr uint64_t kLowFactor = 0x9e3779b97f4a7c15;
  static constexpr uint64_t kHighFactor = 0xbf58476d1ce4e5b9;
  // Only the upper bits are well mixed.
  uint64_t hash() const { return low * kLowFactor + high * kHighFactor; }

 private:
  struct alignas(32) Shape {
    uint64_t low, high, size;
  };
  static constexpr auto kShapes = [] {
    std::array<Shape, kMaxBytes + 2> shapes{};
    for (uint64_t size = 0; size < shapes.size(); ++size) {
      for (size_t at = 0; at < std::min<size_t>(size, kMaxBytes); ++at) {
        (at < 8 ? shapes[size].low : shapes[size].high) |= uint64_t{0xFF} << (at % 8 * 8);
      }
      shapes[size].size = size << 56;
    }
    return shapes;
  }();
};

// Half a cache line. Most words and their ids fit in it, so that one read settles them.
struct WordSlot {
  static constexpr size_t kMaxIds = 4;
  static constexpr TokenId kIdMask = 0xFFFFFF;
  // Flags in key.high, which make a plain comparison of keys fail.
  static constexpr uint64_t kSpilled = uint64_t{1} << 63;  // ids[0] is a place in the arena, ids[1] a count.
  static constexpr uint64_t kPending = uint64_t{1} << 62;  // ids[0] is the word's number among the misses.

  WordKey key;
  TokenId ids[kMaxIds];  // The top byte of the last one is the count.

  size_t count() const { return reinterpret_cast<const uint8_t*>(ids)[sizeof ids - 1]; }
  bool holds(WordKey other) const {
    return ((key.low ^ other.low) | ((key.high ^ other.high) & ~(kSpilled | kPending))) == 0;
  }
};

// One cache line. The word that was used last comes first.
struct alignas(64) WordBucket {
  WordSlot slots[2];
};

}  // namespace tokenloom
