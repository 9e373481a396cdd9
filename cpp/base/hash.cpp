#include "base/hash.hpp"

#include <bit>
#include <cstring>

namespace tokenloom {
namespace {

static_assert(std::endian::native == std::endian::little, "tokenloom needs a little-endian CPU");

constexpr size_t kLanes = 4;
constexpr size_t kStripeBytes = kLanes * sizeof(uint64_t);

// Each step is a bijection in both the lane and the word.
inline void absorb(uint64_t (&lanes)[kLanes], const char* stripe) {
  for (size_t i = 0; i < kLanes; ++i) {
    uint64_t word = 0;
    std::memcpy(&word, stripe + i * sizeof word, sizeof word);
    const uint64_t product = (lanes[i] ^ word) * 0xbf58476d1ce4e5b9;
    lanes[i] = (product ^ (product >> 32)) * 0x94d049bb133111eb;
  }
}

}  // namespace

uint64_t hash_bytes(std::string_view bytes, uint64_t seed) {
  uint64_t lanes[kLanes];
  for (size_t i = 0; i < kLanes; ++i) lanes[i] = hash_values(seed, i);
  size_t at = 0;
  for (; at + kStripeBytes <= bytes.size(); at += kStripeBytes) absorb(lanes, bytes.data() + at);
  if (at < bytes.size()) {
    char tail[kStripeBytes] = {};
    std::memcpy(tail, bytes.data() + at, bytes.size() - at);
    absorb(lanes, tail);
  }
  return hash_values(bytes.size(), lanes[0], lanes[1], lanes[2], lanes[3]);
}

}  // namespace tokenloom
