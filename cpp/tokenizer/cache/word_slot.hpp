#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "simd/portable.hpp"
#include "tokenloom/token_id.hpp"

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

  bool operator==(const WordKey& other) const { return ((low ^ other.low) | (high ^ other.high)) == 0; }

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

// A word's ids: up to four in place, else where to find them.
struct WordValue {
  static constexpr size_t kMaxIds = 4;
  static constexpr TokenId kIdMask = 0xFFFFFF;
  // In place of a count. Then ids[0] is a place, in the cache's arena or among the ids of the current call's
  // misses, and ids[1] is the count.
  static constexpr size_t kInArena = 5;
  static constexpr size_t kAmongMisses = 6;

  TokenId ids[kMaxIds];  // The top byte of the last one is the count.

  static WordValue elsewhere(size_t where, size_t place, size_t count) {
    return {{static_cast<TokenId>(place), static_cast<TokenId>(count), 0, static_cast<TokenId>(where << 24)}};
  }
  size_t count() const { return reinterpret_cast<const uint8_t*>(ids)[sizeof ids - 1]; }
};

// Two words in one cache line, so that a single read settles most words.
struct alignas(64) WordBucket {
  WordKey keys[2];
  WordValue values[2];
};

}  // namespace tokenloom
