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
    const int count = std::popcount(mask);
    const __m512i offset = _mm512_set1_epi16(static_cast<int16_t>(base));
    _mm512_storeu_si512(out, _mm512_add_epi16(pick_and_widen(mask, kCounting.data()), offset));
    if (count > 32) {
      const uint64_t rest = _pdep_u64(~uint64_t{0} << 32, mask);
      _mm512_storeu_si512(out + 32, _mm512_add_epi16(pick_and_widen(rest, kCounting.data()), offset));
    }
    return out + count;
  }

  [[TOKENLOOM_AVX512]] static size_t decode_wide(const char* block, uint64_t leads, size_t base,
                                                 uint16_t* places, uint16_t* codes) {
    using Words [[gnu::vector_size(64)]] = uint16_t;
    const auto first = Words(pick_and_widen(leads, block));
    const Words two = (first & 0x1F) << 6 | (Words(pick_and_widen(leads, block + 1)) & 0x3F);
    const Words three = two << 6 | (Words(pick_and_widen(leads, block + 2)) & 0x3F);
    _mm512_storeu_si512(codes, __m512i(first < 0xE0 ? two : first < 0xF0 ? three : Words{}));
    _mm512_storeu_si512(
        places, __m512i(Words(pick_and_widen(leads, kCounting.data())) + static_cast<uint16_t>(base)));
    return std::popcount(leads);
  }

  [[TOKENLOOM_AVX512]] static uint64_t deposit(uint64_t bits, uint64_t mask) { return _pdep_u64(bits, mask); }

  [[TOKENLOOM_AVX512]] static uint64_t nonzero(const uint64_t* masks, size_t count) {
    uint64_t found = 0;
    for (size_t at = 0; at < count; at += 8) {
      const __m512i eight = _mm512_loadu_si512(masks + at);
      found |= static_cast<uint64_t>(_mm512_test_epi64_mask(eight, eight)) << at;
    }
    return _bzhi_u64(found, static_cast<unsigned>(count));
  }

  template <size_t Count>
  [[TOKENLOOM_AVX512]] static uint32_t* select(const uint32_t* values, uint64_t mask, uint32_t* out) {
    for (size_t at = 0; at < Count; at += 16, mask >>= 16) {
      const __m512i sixteen = _mm512_loadu_si512(values + at);
      _mm512_storeu_si512(out, _mm512_mask_compress_epi32(sixteen, static_cast<__mmask16>(mask), sixteen));
      out += std::popcount(mask & 0xFFFF);
    }
    return out;
  }

 private:
  static constexpr auto kCounting = [] {
    std::array<uint8_t, kBlock> bytes{};
    for (size_t at = 0; at < kBlock; ++at) bytes[at] = static_cast<uint8_t>(at);
    return bytes;
  }();

  // The first 32 of the bytes that `mask` picks, as 16-bit numbers.
  [[TOKENLOOM_AVX512]] static __m512i pick_and_widen(uint64_t mask, const void* from) {
    const __m512i bytes = _mm512_loadu_si512(from);
    return _mm512_cvtepu8_epi16(
        _mm512_maskz_extracti64x4_epi64(0xF, _mm512_mask_compress_epi8(bytes, mask, bytes), 0));
  }

  [[TOKENLOOM_AVX512]] static __m512i look_up(const AsciiTable& table, __m512i bytes) {
    return _mm512_permutex2var_epi8(_mm512_loadu_si512(&table[0]), bytes, _mm512_loadu_si512(&table[64]));
  }
};

}  // namespace tokenloom::simd

#endif
