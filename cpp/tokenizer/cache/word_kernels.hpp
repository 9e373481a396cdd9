#pragma once

#include "simd/dispatch.hpp"
#include "tokenizer/cache/word_cache.hpp"

// The word cache's loops over every word. None has a branch that depends on whether a word is found.
namespace tokenloom::word_kernels {

using simd::load;
using simd::store;
using FourIds [[gnu::vector_size(16)]] = TokenId;

inline constexpr FourIds kWithoutCount = {~0U, ~0U, ~0U, WordValue::kIdMask};
inline constexpr int kOffsetShift = 64 - WordCache::kBucketBits - 6;
static_assert(sizeof(WordBucket) == 1 << 6);

// The buckets of one group of words are fetched while the group before it is looked up.
inline constexpr size_t kGroup = 128;

struct alignas(64) KeyGroup {
  WordKey keys[kGroup];
  uint32_t offsets[kGroup];  // Of the buckets, in bytes.
};

inline void make_keys(simd::Portable /*cpu*/, const char* text, const uint16_t* bounds, size_t word,
                      size_t end, KeyGroup& group) {
  for (; word < end; ++word) {
    const WordKey key = WordKey::of(text + bounds[word], bounds[word + 1] - bounds[word]);
    group.keys[word] = key;
    group.offsets[word] = static_cast<uint32_t>(key.hash() >> kOffsetShift) & ~63U;
  }
}

// Copies the values of `count` words, and appends `first` plus the place of each that was not found. May
// handle the whole group, whose offsets must all be valid.
inline uint16_t* probe(simd::Portable /*cpu*/, const char* table, const KeyGroup& group, size_t count,
                       const uint32_t* next_offsets, WordValue* values, size_t first, uint16_t* unsettled) {
  for (size_t word = 0; word < count; ++word) {
    __builtin_prefetch(table + next_offsets[word]);
    const WordKey key = group.keys[word];
    const auto& bucket = *reinterpret_cast<const WordBucket*>(table + group.offsets[word]);
    const size_t way = bucket.keys[1].low == key.low ? 1 : 0;
    *unsettled = static_cast<uint16_t>(first + word);
    unsettled += bucket.keys[way] == key ? 0 : 1;
    values[word] = bucket.values[way];
  }
  return unsettled;
}

// Writes the ids of the values up to the first that does not hold its own, and returns that one.
inline const WordValue* unpack(simd::Portable /*cpu*/, const WordValue* value, const WordValue* end,
                               TokenId*& out) {
  for (size_t count = 0; value != end && (count = value->count()) <= WordValue::kMaxIds; ++value) {
    store(out, load<FourIds>(value) & kWithoutCount);
    out += count;
  }
  return value;
}

#if defined(__x86_64__)
// The keys of the words `word` and `word + 4`. Both halves of `sizes` hold those of words 0 to 7, as bytes.
[[TOKENLOOM_AVX2]] inline __m256i two_keys(const char* text, const uint16_t* bounds, __m256i sizes,
                                           int word) {
  const __m256i places =
      _mm256_set_epi64x(0x7F0E0D0C0B0A0908, 0x0706050403020100, 0x7F0E0D0C0B0A0908, 0x0706050403020100);
  const __m256i size_byte = _mm256_set_epi64x(-(int64_t{1} << 56), 0, -(int64_t{1} << 56), 0);
  const __m256i bytes =
      _mm256_set_m128i(load<__m128i>(text + bounds[word + 4]), load<__m128i>(text + bounds[word]));
  const __m256i size =
      _mm256_shuffle_epi8(sizes, _mm256_set_m128i(_mm_set1_epi8(char(word + 4)), _mm_set1_epi8(char(word))));
  return (bytes & _mm256_cmpgt_epi8(size, places)) | (size & size_byte);
}

// WordKey::hash of four keys, two from each argument in turn. AVX2 multiplies 32 bits at a time.
[[TOKENLOOM_AVX2]] inline __m256i four_hashes(__m256i first, __m256i second) {
  using Four [[gnu::vector_size(32)]] = uint64_t;
  const __m256i low = _mm256_unpacklo_epi64(first, second);
  const __m256i high = _mm256_unpackhi_epi64(first, second);
  const auto factor = [](uint64_t value) TOKENLOOM_INLINE { return static_cast<int64_t>(value); };
  const __m256i crossed = _mm256_add_epi32(
      _mm256_mullo_epi32(low, _mm256_set1_epi64x(factor(std::rotl(WordKey::kLowFactor, 32)))),
      _mm256_mullo_epi32(high, _mm256_set1_epi64x(factor(std::rotl(WordKey::kHighFactor, 32)))));
  return __m256i(Four(_mm256_mul_epu32(low, _mm256_set1_epi64x(factor(WordKey::kLowFactor)))) +
                 Four(_mm256_mul_epu32(high, _mm256_set1_epi64x(factor(WordKey::kHighFactor)))) +
                 (Four(crossed) << 32) + (Four(crossed) & ~uint64_t{0xFFFFFFFF}));
}

// Eight words at a time.
[[TOKENLOOM_AVX2]] inline void make_keys(simd::Avx2 /*cpu*/, const char* text, const uint16_t* bounds,
                                         size_t word, size_t end, KeyGroup& group) {
  for (; word + 8 <= end; word += 8) {
    const __m128i capped = _mm_min_epu16(
        _mm_sub_epi16(load<__m128i>(bounds + word + 1), load<__m128i>(bounds + word)), _mm_set1_epi16(16));
    const __m256i sizes = _mm256_broadcastsi128_si256(_mm_packus_epi16(capped, capped));
    __m256i keys[4];
#pragma GCC unroll 4
    for (int pair = 0; pair < 4; ++pair) {
      keys[pair] = two_keys(text, bounds + word, sizes, pair);
      store(group.keys + word + pair, _mm256_castsi256_si128(keys[pair]));
      store(group.keys + word + pair + 4, _mm256_extracti128_si256(keys[pair], 1));
    }
    const __m256 upper_halves =
        _mm256_shuffle_ps(__m256(four_hashes(keys[0], keys[1])), __m256(four_hashes(keys[2], keys[3])), 0xDD);
    _mm256_store_si256(reinterpret_cast<__m256i*>(group.offsets + word),
                       _mm256_srli_epi32(__m256i(upper_halves), kOffsetShift - 32) & _mm256_set1_epi32(~63));
  }
  make_keys(simd::Portable{}, text, bounds, word, end, group);
}

// One comparison covers both keys of a bucket. The misses are listed afterwards, so that no store's address
// waits for a bucket.
[[TOKENLOOM_AVX2]] inline uint16_t* probe(simd::Avx2 cpu, const char* table, const KeyGroup& group,
                                          size_t count, const uint32_t* next_offsets, WordValue* values,
                                          size_t first, uint16_t* unsettled) {
  alignas(32) uint8_t equal[kGroup] = {};  // A bit for each half of each key.
#pragma GCC unroll 4
  for (size_t word = 0; word < count; ++word) {
    __builtin_prefetch(table + next_offsets[word]);
    const char* const bucket = table + group.offsets[word];
    const __m256i wanted = _mm256_broadcastsi128_si256(load<__m128i>(group.keys + word));
    const __m256i keys = _mm256_load_si256(reinterpret_cast<const __m256i*>(bucket));
    const auto bits = static_cast<uint32_t>(_mm256_movemask_pd(__m256d(_mm256_cmpeq_epi64(wanted, keys))));
    equal[word] = static_cast<uint8_t>(bits);
    // The sum carries into 16 only if both bits of the second key are set.
    store(values + word, load<__m128i>(bucket + offsetof(WordBucket, values) + ((bits + 4) & 16)));
  }
  const __m256i is_missing =
      _mm256_broadcastsi128_si256(_mm_setr_epi8(-1, -1, -1, 0, -1, -1, -1, 0, -1, -1, -1, 0, 0, 0, 0, 0));
  for (size_t base = 0; base < count; base += 64) {
    uint64_t missing = 0;
    for (size_t half = 0; half < 64; half += 32) {
      const __m256i bits = _mm256_load_si256(reinterpret_cast<const __m256i*>(equal + base + half));
      missing |= uint64_t{static_cast<uint32_t>(_mm256_movemask_epi8(_mm256_shuffle_epi8(is_missing, bits)))}
                 << half;
    }
    unsettled =
        cpu.list_bits(_bzhi_u64(missing, static_cast<unsigned>(count - base)), first + base, unsettled);
  }
  return unsettled;
}

using Wide [[gnu::vector_size(64)]] = uint64_t;

// Eight words at a time: byte permutes lift their keys out of the 128 bytes that start with the first.
[[TOKENLOOM_AVX512]] inline void make_keys(simd::Avx512 /*cpu*/, const char* text, const uint16_t* bounds,
                                           size_t word, size_t end, KeyGroup& group) {
  const __m512i spread = __m512i(Wide{0, 1, 2, 3, 4, 5, 6, 7} * 0x0202020202020202);
  const __m512i low_bytes = _mm512_set1_epi64(0x0706050403020100);
  const __m512i high_bytes = _mm512_set1_epi64(0x0F0E0D0C0B0A0908);
  constexpr __mmask64 kSizeBytes = 0x8080808080808080;
  for (; word + 8 <= end; word += 8) {
    const size_t origin = bounds[word];
    if (bounds[word + 8] - origin > 128) {
      make_keys(simd::Portable{}, text, bounds, word, word + 8, group);
      continue;
    }
    const auto starts = load<__m128i>(bounds + word);
    const __m128i capped =
        _mm_min_epu16(_mm_sub_epi16(load<__m128i>(bounds + word + 1), starts), _mm_set1_epi16(16));
    const __m512i sizes = _mm512_maskz_permutexvar_epi8(~0ULL, spread, _mm512_castsi128_si512(capped));
    const __m128i relative = _mm_sub_epi16(starts, _mm_set1_epi16(static_cast<int16_t>(origin)));
    const __m512i places = _mm512_maskz_permutexvar_epi8(~0ULL, spread, _mm512_castsi128_si512(relative));
    const __m512i front = _mm512_loadu_si512(text + origin);
    const __m512i back = _mm512_loadu_si512(text + origin + 64);
    const auto low = Wide(_mm512_maskz_permutex2var_epi8(_mm512_cmplt_epu8_mask(low_bytes, sizes), front,
                                                         _mm512_add_epi8(places, low_bytes), back));
    const __m512i rest = _mm512_maskz_permutex2var_epi8(_mm512_cmplt_epu8_mask(high_bytes, sizes), front,
                                                        _mm512_add_epi8(places, high_bytes), back);
    const auto high = Wide(_mm512_mask_blend_epi8(kSizeBytes, rest, sizes));
    const Wide offsets = (low * WordKey::kLowFactor + high * WordKey::kHighFactor) >> kOffsetShift & ~63ULL;
    _mm512_store_si512(group.keys + word,
                       __m512i(__builtin_shufflevector(low, high, 0, 8, 1, 9, 2, 10, 3, 11)));
    _mm512_store_si512(group.keys + word + 4,
                       __m512i(__builtin_shufflevector(low, high, 4, 12, 5, 13, 6, 14, 7, 15)));
    _mm256_store_si256(reinterpret_cast<__m256i*>(group.offsets + word),
                       _mm512_maskz_cvtepi64_epi32(0xFF, __m512i(offsets)));
  }
  make_keys(simd::Portable{}, text, bounds, word, end, group);
}

// Four words at a time. Transposing their buckets gives a vector of first keys, one of second keys, and so
// on.
[[TOKENLOOM_AVX512]] inline uint16_t* probe(simd::Avx512 cpu, const char* table, const KeyGroup& group,
                                            size_t count, const uint32_t* next_offsets, WordValue* values,
                                            size_t first, uint16_t* unsettled) {
  for (size_t base = 0; base < count; base += 32) {
    uint64_t found = 0;  // Two bits for each word.
#pragma GCC unroll 8
    for (size_t step = 0; step < 32; step += 4) {
      const size_t word = base + step;
      Wide buckets[4];
      for (size_t lane = 0; lane < 4; ++lane) {
        __builtin_prefetch(table + next_offsets[word + lane]);
        buckets[lane] = Wide(_mm512_load_si512(table + group.offsets[word + lane]));
      }
      const Wide keys01 = __builtin_shufflevector(buckets[0], buckets[1], 0, 1, 2, 3, 8, 9, 10, 11);
      const Wide keys23 = __builtin_shufflevector(buckets[2], buckets[3], 0, 1, 2, 3, 8, 9, 10, 11);
      const Wide values01 = __builtin_shufflevector(buckets[0], buckets[1], 4, 5, 6, 7, 12, 13, 14, 15);
      const Wide values23 = __builtin_shufflevector(buckets[2], buckets[3], 4, 5, 6, 7, 12, 13, 14, 15);
      const auto wanted = Wide(_mm512_load_si512(group.keys + word));
      const Wide differ0 = wanted ^ __builtin_shufflevector(keys01, keys23, 0, 1, 4, 5, 8, 9, 12, 13);
      const Wide differ1 = wanted ^ __builtin_shufflevector(keys01, keys23, 2, 3, 6, 7, 10, 11, 14, 15);
      const auto any0 = __m512i(differ0 | __builtin_shufflevector(differ0, differ0, 1, 0, 3, 2, 5, 4, 7, 6));
      const auto any1 = __m512i(differ1 | __builtin_shufflevector(differ1, differ1, 1, 0, 3, 2, 5, 4, 7, 6));
      const __mmask8 second = _mm512_testn_epi64_mask(any1, any1);
      const Wide values0 = __builtin_shufflevector(values01, values23, 0, 1, 4, 5, 8, 9, 12, 13);
      _mm512_storeu_si512(
          values + word,
          _mm512_mask_shuffle_i64x2(__m512i(values0), second, __m512i(values01), __m512i(values23), 0xDD));
      found |= uint64_t{_cvtmask8_u32(_kor_mask8(_mm512_testn_epi64_mask(any0, any0), second))} << (2 * step);
    }
    const uint64_t missing =
        _bzhi_u64(_pext_u64(~found, 0x5555555555555555), static_cast<unsigned>(count - base));
    unsettled = cpu.list_bits(missing, first + base, unsettled);
  }
  return unsettled;
}

[[TOKENLOOM_AVX512]] inline const WordValue* unpack(simd::Avx512 /*cpu*/, const WordValue* value,
                                                    const WordValue* end, TokenId*& out) {
  const __m512i count_byte = _mm512_set1_epi32(static_cast<int>(0x8080800F));
  const __m512i places = _mm512_set4_epi32(3, 2, 1, 0);
  const __m512i id_bits = _mm512_set4_epi32(WordValue::kIdMask, -1, -1, -1);
  for (; end - value >= 4; value += 4) {
    const __m512i four = _mm512_loadu_si512(value);
    const __m512i counts = _mm512_shuffle_epi8(four, count_byte);
    if (_mm512_cmpgt_epu32_mask(counts, _mm512_set1_epi32(WordValue::kMaxIds)) != 0) break;
    const __mmask16 used = _mm512_cmplt_epu32_mask(places, counts);
    // Merging, since zeroing waits for the register's old value on some CPUs.
    const __m512i ids = _mm512_and_si512(four, id_bits);
    _mm512_storeu_si512(out, _mm512_mask_compress_epi32(ids, used, ids));
    out += std::popcount(_cvtmask16_u32(used));
  }
  return unpack(simd::Portable{}, value, end, out);
}
#endif

}  // namespace tokenloom::word_kernels
