#pragma once

#include <cstdint>
#include <cstring>

#if defined(__SSE2__)
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

// Sixteen bytes at a time, in the compilers' own vector types. Every x86-64 and Arm64 CPU has these
// instructions, so parsers inline them with no dispatch.
namespace tokenloom::byte_lanes {

// Signed, so bytes from 0x80 up are negative. Comparing gives -1 in each lane where it holds.
using Lanes = int8_t __attribute__((vector_size(16)));
using UnsignedLanes = uint8_t __attribute__((vector_size(16)));
constexpr int kCount = 16;

inline Lanes load(const char* bytes) {
  Lanes lanes;
  std::memcpy(&lanes, bytes, kCount);
  return lanes;
}

inline void store(char* bytes, Lanes lanes) { std::memcpy(bytes, &lanes, kCount); }

inline Lanes equal(Lanes lanes, uint8_t byte) { return lanes == static_cast<int8_t>(byte); }
inline Lanes at_least(Lanes lanes, uint8_t byte) { return reinterpret_cast<UnsignedLanes>(lanes) >= byte; }
inline Lanes at_most(Lanes lanes, uint8_t byte) { return reinterpret_cast<UnsignedLanes>(lanes) <= byte; }

// Bit i is the top bit of lane i.
inline uint32_t top_bits(Lanes lanes) {
#if defined(__SSE2__)
  return static_cast<uint32_t>(_mm_movemask_epi8(reinterpret_cast<__m128i>(lanes)));
#elif defined(__aarch64__)
  const uint8x16_t weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
  uint8x16_t bits = vandq_u8(reinterpret_cast<uint8x16_t>(lanes < 0), weights);
  for (int step = 0; step < 3; ++step) bits = vpaddq_u8(bits, bits);
  return vgetq_lane_u16(vreinterpretq_u16_u8(bits), 0);
#else
  uint32_t bits = 0;
  for (int lane = 0; lane < kCount; ++lane) bits |= static_cast<uint32_t>(lanes[lane] < 0) << lane;
  return bits;
#endif
}

}  // namespace tokenloom::byte_lanes
