#pragma once

#if defined(__x86_64__)

#include <immintrin.h>

#include "simd/portable.hpp"

#define TOKENLOOM_AVX2 gnu::target("avx2,bmi,bmi2,lzcnt,popcnt")

namespace tokenloom::simd {

struct Avx2 : Portable {
  static constexpr size_t kLanes = 4;

  template <typename Work>
  [[TOKENLOOM_AVX2, gnu::flatten]] static void run(Work& work) {
    work(Avx2{});
  }

  [[TOKENLOOM_AVX2]] static uint64_t leads(const char* block) {
    return high_bits(block) & ~continuations(block);
  }

  [[TOKENLOOM_AVX2]] static uint64_t continuations(const char* block) {
    const __m256i first_lead = _mm256_set1_epi8(-64);
    return top_bits(_mm256_cmpgt_epi8(first_lead, read(block)),
                    _mm256_cmpgt_epi8(first_lead, read(block + 32)));
  }

  [[TOKENLOOM_AVX2]] static uint64_t high_bits(const char* block) {
    return top_bits(read(block), read(block + 32));
  }

  [[TOKENLOOM_AVX2]] static NibblePlanes classify(const char* block, const AsciiTable& table,
                                                  const uint8_t* others) {
    const __m256i low = _mm256_blendv_epi8(look_up(table, read(block)), read(others), read(block));
    const __m256i high =
        _mm256_blendv_epi8(look_up(table, read(block + 32)), read(others + 32), read(block + 32));
    NibblePlanes planes{};
    for (int bit = 0; bit < 4; ++bit) {
      planes[bit] = top_bits(_mm256_slli_epi16(low, 7 - bit), _mm256_slli_epi16(high, 7 - bit));
    }
    return planes;
  }

  [[TOKENLOOM_AVX2]] static uint64_t disjoint_pairs(const char* block, const AsciiTable& left,
                                                    const AsciiTable& right) {
    return top_bits(disjoint_half(block, left, right), disjoint_half(block + 32, left, right));
  }

  [[TOKENLOOM_AVX2]] static uint16_t* list_bits(uint64_t mask, size_t base, uint16_t* out) {
    if (mask == 0) return out;
    __m128i offset = _mm_set1_epi16(static_cast<int16_t>(base));
    for (int byte = 0; byte < 8; ++byte, mask >>= 8) {
      const auto places = load<__m128i>(kBitPlaces[mask & 0xFF].data());
      store(out, _mm_add_epi16(places, offset));
      out += std::popcount(mask & 0xFF);
      offset = _mm_add_epi16(offset, _mm_set1_epi16(8));
    }
    return out;
  }

  template <size_t Count>
  [[TOKENLOOM_AVX2]] static uint32_t minimum(const uint32_t* values) {
    __m256i eight = read(values);
    for (size_t at = 8; at < Count; at += 8) eight = _mm256_min_epu32(eight, read(values + at));
    __m128i least = _mm_min_epu32(_mm256_castsi256_si128(eight), _mm256_extracti128_si256(eight, 1));
    least = _mm_min_epu32(least, _mm_shuffle_epi32(least, 0x4E));
    return static_cast<uint32_t>(_mm_cvtsi128_si32(_mm_min_epu32(least, _mm_shuffle_epi32(least, 0xB1))));
  }

 private:
  [[TOKENLOOM_AVX2]] static __m256i read(const void* from) {
    return _mm256_loadu_si256(static_cast<const __m256i*>(from));
  }

  [[TOKENLOOM_AVX2]] static uint64_t top_bits(__m256i low, __m256i high) {
    return static_cast<uint32_t>(_mm256_movemask_epi8(low)) |
           static_cast<uint64_t>(_mm256_movemask_epi8(high)) << 32;
  }

  // A shuffle reads one row of 16 values. Bits 4, 5 and 6 of each byte then choose among the eight rows.
  [[TOKENLOOM_AVX2]] static __m256i look_up(const AsciiTable& table, __m256i bytes) {
    __m256i rows[8];
    for (size_t row = 0; row < 8; ++row) {
      rows[row] = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load<__m128i>(&table[row * 16])), bytes);
    }
    for (int bit = 4, count = 4; count > 0; ++bit, count /= 2) {
      const __m256i odd = _mm256_slli_epi16(bytes, 7 - bit);
      for (int row = 0; row < count; ++row)
        rows[row] = _mm256_blendv_epi8(rows[2 * row], rows[2 * row + 1], odd);
    }
    return rows[0];
  }

  [[TOKENLOOM_AVX2]] static __m256i disjoint_half(const char* half, const AsciiTable& left,
                                                  const AsciiTable& right) {
    const __m256i last = _mm256_set1_epi8(0x7F);
    const __m256i common = _mm256_and_si256(look_up(left, _mm256_min_epu8(read(half - 1), last)),
                                            look_up(right, _mm256_min_epu8(read(half), last)));
    return _mm256_cmpeq_epi8(common, _mm256_setzero_si256());
  }
};

}  // namespace tokenloom::simd

#endif
