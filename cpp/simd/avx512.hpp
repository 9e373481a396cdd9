#pragma once

#if defined(__x86_64__)

#include "simd/avx2.hpp"

#define TOKENLOOM_AVX512 \
  gnu::target("avx2,bmi,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi,avx512vbmi2")

namespace tokenloom::simd {

// Ice Lake, Zen 4 and later. Older AVX-512 CPUs lack the byte permutes and use AVX2.
struct Avx512 : Avx2 {
  static constexpr size_t kLanes = 8;

  template <typename Work>
  [[TOKENLOOM_AVX512, gnu::flatten]] static void run(Work& work) {
    work(Avx512{});
  }

  [[TOKENLOOM_AVX512]] static uint64_t leads(const char* block) {
    return _mm512_cmpge_epu8_mask(_mm512_loadu_si512(block), _mm512_set1_epi8(-64));
  }

  [[TOKENLOOM_AVX512]] static uint64_t continuations(const char* block) {
    return _mm512_cmplt_epi8_mask(_mm512_loadu_si512(block), _mm512_set1_epi8(-64));
  }

  [[TOKENLOOM_AVX512]] static uint64_t high_bits(const char* block) {
    return _mm512_movepi8_mask(_mm512_loadu_si512(block));
  }

  [[TOKENLOOM_AVX512]] static NibblePlanes classify(const char* block, const AsciiTable& table,
                                                    const uint8_t* others) {
    const __m512i bytes = _mm512_loadu_si512(block);
    const __m512i values =
        _mm512_mask_blend_epi8(_mm512_movepi8_mask(bytes), look_up(table, bytes), _mm512_loadu_si512(others));
    NibblePlanes planes{};
    for (int bit = 0; bit < 4; ++bit) {
      planes[bit] = _mm512_test_epi8_mask(values, _mm512_set1_epi8(static_cast<char>(1 << bit)));
    }
    return planes;
  }

  [[TOKENLOOM_AVX512]] static uint64_t disjoint_pairs(const char* block, const AsciiTable& left,
                                                      const AsciiTable& right) {
    const __m512i last = _mm512_set1_epi8(0x7F);
    return _mm512_testn_epi8_mask(look_up(left, _mm512_min_epu8(_mm512_loadu_si512(block - 1), last)),
                                  look_up(right, _mm512_min_epu8(_mm512_loadu_si512(block), last)));
  }

  [[TOKENLOOM_AVX512]] static uint16_t* list_bits(uint64_t mask, size_t base, uint16_t* out) {
    const __m512i places = _mm512_maskz_compress_epi8(mask, _mm512_loadu_si512(kCounting.data()));
    const __m512i offset = _mm512_set1_epi16(static_cast<int16_t>(base));
    const int count = std::popcount(mask);
    const __m256i first = _mm512_maskz_extracti64x4_epi64(0xF, places, 0);
    _mm512_storeu_si512(out, _mm512_add_epi16(_mm512_cvtepu8_epi16(first), offset));
    if (count > 32) {
      const __m256i second = _mm512_maskz_extracti64x4_epi64(0xF, places, 1);
      _mm512_storeu_si512(out + 32, _mm512_add_epi16(_mm512_cvtepu8_epi16(second), offset));
    }
    return out + count;
  }

  [[TOKENLOOM_AVX512]] static uint64_t nonzero(const uint64_t* masks, size_t count) {
    uint64_t found = 0;
    for (size_t at = 0; at < count; at += 8) {
      const __m512i eight = _mm512_loadu_si512(masks + at);
      found |= static_cast<uint64_t>(_mm512_test_epi64_mask(eight, eight)) << at;
    }
    return _bzhi_u64(found, static_cast<unsigned>(count));
  }

 private:
  static constexpr auto kCounting = [] {
    std::array<uint8_t, kBlock> bytes{};
    for (size_t at = 0; at < kBlock; ++at) bytes[at] = static_cast<uint8_t>(at);
    return bytes;
  }();

  [[TOKENLOOM_AVX512]] static __m512i look_up(const AsciiTable& table, __m512i bytes) {
    return _mm512_permutex2var_epi8(_mm512_loadu_si512(&table[0]), bytes, _mm512_loadu_si512(&table[64]));
  }
};

}  // namespace tokenloom::simd

#endif
