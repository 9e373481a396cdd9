#pragma once

#if defined(__aarch64__)

#include <arm_neon.h>

#include "simd/portable.hpp"

namespace tokenloom::simd {

struct Neon : Portable {
  static constexpr size_t kLanes = 2;

  template <typename Work>
  [[gnu::flatten]] static void run(Work& work) {
    work(Neon{});
  }

  static uint64_t leads(const char* block) {
    return to_mask([&](size_t at) { return vcgeq_u8(read(block + at), vdupq_n_u8(0xC0)); });
  }

  static uint64_t continuations(const char* block) {
    return to_mask(
        [&](size_t at) { return vcltq_s8(vreinterpretq_s8_u8(read(block + at)), vdupq_n_s8(-64)); });
  }

  static uint64_t high_bits(const char* block) {
    return to_mask([&](size_t at) { return is_high(read(block + at)); });
  }

  static NibblePlanes classify(const char* block, const AsciiTable& table, const uint8_t* others) {
    uint8x16_t values[4];
    for (size_t at = 0; at < kBlock; at += 16) {
      const uint8x16_t bytes = read(block + at);
      values[at / 16] = vbslq_u8(is_high(bytes), read(others + at), look_up(table, bytes));
    }
    NibblePlanes planes{};
    for (int bit = 0; bit < 4; ++bit) {
      const uint8x16_t wanted = vdupq_n_u8(static_cast<uint8_t>(1 << bit));
      planes[bit] = to_mask([&](size_t at) { return vtstq_u8(values[at / 16], wanted); });
    }
    return planes;
  }

  static uint64_t disjoint_pairs(const char* block, const AsciiTable& left, const AsciiTable& right) {
    const uint8x16_t last = vdupq_n_u8(0x7F);
    return ~to_mask([&](size_t at) {
      return vtstq_u8(look_up(left, vminq_u8(read(block + at - 1), last)),
                      look_up(right, vminq_u8(read(block + at), last)));
    });
  }

  static uint16_t* list_bits(uint64_t mask, size_t base, uint16_t* out) {
    if (mask == 0) return out;
    uint64_t counts = vget_lane_u64(vreinterpret_u64_u8(vcnt_u8(vcreate_u8(mask))), 0);
    uint16x8_t offset = vdupq_n_u16(static_cast<uint16_t>(base));
    for (int byte = 0; byte < 8; ++byte, mask >>= 8, counts >>= 8) {
      vst1q_u16(out, vaddq_u16(vld1q_u16(kBitPlaces[mask & 0xFF].data()), offset));
      out += counts & 0xFF;
      offset = vaddq_u16(offset, vdupq_n_u16(8));
    }
    return out;
  }

  template <size_t Count>
  static uint32_t minimum(const uint32_t* values) {
    uint32x4_t least = vld1q_u32(values);
    for (size_t at = 4; at < Count; at += 4) least = vminq_u32(least, vld1q_u32(values + at));
    return vminvq_u32(least);
  }

 private:
  static uint8x16_t read(const void* from) { return vld1q_u8(static_cast<const uint8_t*>(from)); }

  static uint8x16_t is_high(uint8x16_t bytes) { return vcgeq_u8(bytes, vdupq_n_u8(0x80)); }

  static uint8x16_t look_up(const AsciiTable& table, uint8x16_t bytes) {
    const uint8x16_t low = vqtbl4q_u8(vld1q_u8_x4(&table[0]), bytes);
    return vqtbx4q_u8(low, vld1q_u8_x4(&table[64]), vsubq_u8(bytes, vdupq_n_u8(64)));
  }

  // test(at) gives 0xFF or 0 for each of the 16 bytes from `at`. Each keeps one bit; sums of pairs pack them.
  template <typename Test>
  static uint64_t to_mask(Test test) {
    const uint8x16_t bits = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
    const uint8x16_t sums = vpaddq_u8(vpaddq_u8(vandq_u8(test(0), bits), vandq_u8(test(16), bits)),
                                      vpaddq_u8(vandq_u8(test(32), bits), vandq_u8(test(48), bits)));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
  }
};

}  // namespace tokenloom::simd

#endif
