#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <utility>

#include "base/hash.hpp"

// The standard distributions and std::shuffle differ between libraries, so the order uses only these.
namespace tokenloom {

// Part of every random key, so that two kinds of choice never share a stream. The values are fixed.
enum class Purpose : uint64_t {
  kSplitOrder = 1,
  kWindow = 2,
  kStripe = 3,
  kStoreOrder = 4,
  kMix = 5,
  kCrop = 6,
  kRowOrder = 7,
  kDenoise = 8,
  kFim = 9,
  kHoldout = 10,
  kDocument = 11,
  kPrepareShuffle = 12,
  kLaneShare = 13,
};

// The high half of a * b: maps a uniform `a` into [0, b).
constexpr uint64_t multiply_high(uint64_t a, uint64_t b) {
  return static_cast<uint64_t>((static_cast<__uint128_t>(a) * b) >> 64);
}

// A counter-based stream. Make the key with hash_values(seed, Purpose::..., ...).
class Random {
 public:
  explicit Random(uint64_t key) : counter_(key) {}

  uint64_t next() { return scramble(counter_ += 0x9e3779b97f4a7c15); }
  // In [0, bound). The bias, bound / 2^64, is too small to observe.
  uint64_t below(uint64_t bound) { return multiply_high(next(), bound); }
  // In [0, 1).
  double unit() { return static_cast<double>(next() >> 11) * 0x1p-53; }

  template <typename T>
  void shuffle(std::span<T> items) {
    for (size_t count = items.size(); count > 1; --count) std::swap(items[count - 1], items[below(count)]);
  }

 private:
  uint64_t counter_;
};

// A keyed bijection on [0, size) that needs no table: a Feistel network, walked until it lands in range.
class Permutation {
 public:
  // Narrow halves give few distinct round functions, and so uneven permutations: they get at least 3 bits.
  Permutation(uint64_t size, uint64_t key)
      : size_(size), key_(key), half_bits_((static_cast<int>(std::bit_width((size - 1) | 63)) + 1) / 2) {}

  // Precondition: index < size.
  uint64_t operator[](uint64_t index) const {
    const uint64_t mask = (uint64_t{1} << half_bits_) - 1;
    do {
      uint64_t left = index >> half_bits_;
      uint64_t right = index & mask;
      for (uint64_t round = 0; round < kRounds; ++round) {
        left = std::exchange(right, left ^ (scramble(key_ + (right << 3) + round) & mask));
      }
      index = (left << half_bits_) | right;
    } while (index >= size_);
    return index;
  }

  // The inverse. Precondition: value < size.
  uint64_t index_of(uint64_t value) const {
    const uint64_t mask = (uint64_t{1} << half_bits_) - 1;
    do {
      uint64_t left = value >> half_bits_;
      uint64_t right = value & mask;
      for (uint64_t round = kRounds; round-- > 0;) {
        right = std::exchange(left, right ^ (scramble(key_ + (left << 3) + round) & mask));
      }
      value = (left << half_bits_) | right;
    } while (value >= size_);
    return value;
  }

 private:
  static constexpr uint64_t kRounds = 6;
  uint64_t size_;
  uint64_t key_;
  int half_bits_;
};

}  // namespace tokenloom
