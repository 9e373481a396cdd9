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

  // Decodes at every place, and keeps what the leads give.
  [[TOKENLOOM_AVX2]] static size_t decode_wide(const char* block, uint64_t leads, size_t base,
                                               uint16_t* places, uint16_t* codes) {
    using Words [[gnu::vector_size(32)]] = uint16_t;
    constexpr int kFew = 4;
    if (std::popcount(leads) <= kFew) return Portable::decode_wide(block, leads, base, places, codes);
    size_t count = 0;
    for (size_t at = 0; at < kBlock; at += 16) {
      const auto first = Words(_mm256_cvtepu8_epi16(load<__m128i>(block + at)));
      const Words two =
          (first & 0x1F) << 6 | (Words(_mm256_cvtepu8_epi16(load<__m128i>(block + at + 1))) & 0x3F);
      const Words three = two << 6 | (Words(_mm256_cvtepu8_epi16(load<__m128i>(block + at + 2))) & 0x3F);
      const auto sixteen = __m256i(first < 0xE0 ? two : first < 0xF0 ? three : Words{});
      const __m128i halves[] = {_mm256_castsi256_si128(sixteen), _mm256_extracti128_si256(sixteen, 1)};
      for (size_t half = 0; half < 2; ++half, leads >>= 8) {
        using Half [[gnu::vector_size(16)]] = uint16_t;
        const auto picked = load<Half>(kBitPlaces[leads & 0xFF].data());
        store(codes + count, _mm_shuffle_epi8(halves[half], __m128i(picked * 0x202 + 0x100)));
        store(places + count, picked + static_cast<uint16_t>(base + at + 8 * half));
        count += std::popcount(leads & 0xFF);
      }
    }
    return count;
  }

  // The instruction is slower than a loop before Zen 3.
  [[TOKENLOOM_AVX2]] static uint64_t deposit(uint64_t bits, uint64_t mask) {
    const bool is_slow = __builtin_cpu_is("amdfam15h") || __builtin_cpu_is("amdfam17h");
    return is_slow ? Portable::deposit(bits, mask) : _pdep_u64(bits, mask);
  }

  [[TOKENLOOM_AVX2]] static uint64_t nonzero(const uint64_t* masks, size_t count) {
    uint64_t zero = 0;
    for (size_t at = 0; at < count; at += 4) {
      const __m256i equal = _mm256_cmpeq_epi64(read(masks + at), _mm256_setzero_si256());
      zero |= static_cast<uint64_t>(_mm256_movemask_pd(_mm256_castsi256_pd(equal))) << at;
    }
    return _bzhi_u64(~zero, static_cast<unsigned>(count));
  }

  template <size_t Count>
  [[TOKENLOOM_AVX2]] static uint32_t* select(const uint32_t* values, uint64_t mask, uint32_t* out) {
    for (size_t at = 0; at < Count; at += 8, mask >>= 8) {
      const __m256i picked = _mm256_cvtepu16_epi32(load<__m128i>(kBitPlaces[mask & 0xFF].data()));
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(out),
                          _mm256_permutevar8x32_epi32(read(values + at), picked));
      out += std::popcount(mask & 0xFF);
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
