#include "tokenizer/bpe/cut_filter.hpp"

#include "simd/dispatch.hpp"

namespace tokenloom {
namespace {

constexpr size_t kCutCodes = 0x10000;
constexpr int kPairBits = 20;
constexpr uint32_t kPairFactor = 0x9e3779b1;

uint32_t pair_bit(uint32_t left, uint32_t right) {
  return (right << 16 | left) * kPairFactor >> (32 - kPairBits);
}

void set(std::vector<uint32_t>& bits, uint32_t bit) { bits[bit / 32] |= uint32_t{1} << (bit % 32); }

uint32_t shifted(const uint32_t* bits, uint32_t bit) { return bits[bit / 32] >> (bit % 32); }

struct Tables {
  const uint32_t* before;
  const uint32_t* pairs;
  const uint32_t* after;
};

// Bit i: a merge may join codes[i] and codes[i + 1], for i below 16. A code's low six bits are its last
// byte's.
inline uint32_t find_joined(simd::Portable /*cpu*/, const Tables& tables, const uint16_t* codes) {
  uint32_t mask = 0;
  for (int index = 0; index < 16; ++index) {
    const uint32_t left = codes[index];
    const uint32_t right = codes[index + 1];
    uint32_t joined =
        shifted(tables.pairs, pair_bit(left, right)) | shifted(tables.before, right * 64 + left % 64);
    if (tables.after != nullptr) joined |= shifted(tables.after, left);
    mask |= ((joined & 1) | (left == Chunk::kAstral ? 1 : 0)) << index;
  }
  return mask;
}

#if defined(__x86_64__)
using Eight [[gnu::vector_size(32)]] = uint32_t;
using Sixteen [[gnu::vector_size(64)]] = uint32_t;

// Plain loads, since microcode has made the gather instruction slow on many CPUs that stop at AVX2.
[[TOKENLOOM_AVX2]] inline Eight shifted(const uint32_t* bits, Eight bit) {
  alignas(32) uint32_t at[8];
  *reinterpret_cast<Eight*>(at) = bit / 32;
  asm("" : "+m"(at));  // Reading them back is faster than taking the vector apart.
  return Eight{bits[at[0]], bits[at[1]], bits[at[2]], bits[at[3]],
               bits[at[4]], bits[at[5]], bits[at[6]], bits[at[7]]} >>
         (bit % 32);
}

[[TOKENLOOM_AVX2]] inline uint32_t find_joined(simd::Avx2 /*cpu*/, const Tables& tables,
                                               const uint16_t* codes) {
  uint32_t mask = 0;
  for (int at = 0; at < 16; at += 8) {
    const auto left = Eight(_mm256_cvtepu16_epi32(simd::load<__m128i>(codes + at)));
    const auto right = Eight(_mm256_cvtepu16_epi32(simd::load<__m128i>(codes + at + 1)));
    Eight joined = shifted(tables.pairs, (right << 16 | left) * kPairFactor >> (32 - kPairBits)) |
                   shifted(tables.before, right * 64 + left % 64);
    if (tables.after != nullptr) joined |= shifted(tables.after, left);
    mask |= static_cast<uint32_t>(_mm256_movemask_ps(__m256(joined << 31 | Eight(left == Chunk::kAstral))))
            << at;
  }
  return mask;
}

[[TOKENLOOM_AVX512]] inline Sixteen shifted(const uint32_t* bits, Sixteen bit) {
  return Sixteen(_mm512_mask_i32gather_epi32(_mm512_setzero_si512(), 0xFFFF, __m512i(bit / 32), bits, 4)) >>
         (bit % 32);
}

[[TOKENLOOM_AVX512]] inline uint32_t find_joined(simd::Avx512 /*cpu*/, const Tables& tables,
                                                 const uint16_t* codes) {
  const auto* from = reinterpret_cast<const __m256i*>(codes);
  const auto left = Sixteen(_mm512_maskz_cvtepu16_epi32(0xFFFF, _mm256_loadu_si256(from)));
  from = reinterpret_cast<const __m256i*>(codes + 1);
  const auto right = Sixteen(_mm512_maskz_cvtepu16_epi32(0xFFFF, _mm256_loadu_si256(from)));
  Sixteen joined = shifted(tables.pairs, (right << 16 | left) * kPairFactor >> (32 - kPairBits)) |
                   shifted(tables.before, right * 64 + left % 64);
  if (tables.after != nullptr) joined |= shifted(tables.after, left);
  return _mm512_test_epi32_mask(__m512i(joined), _mm512_set1_epi32(1)) |
         _mm512_cmpeq_epi32_mask(__m512i(left), _mm512_set1_epi32(Chunk::kAstral));
}
#endif

}  // namespace

CutFilter::CutFilter() : before_(2 * kCutCodes), pairs_((size_t{1} << kPairBits) / 32) {
  forbid_before(Chunk::kAstral);
}

void CutFilter::forbid_between(uint16_t left, uint16_t right) { set(pairs_, pair_bit(left, right)); }

void CutFilter::forbid_before(uint16_t right, uint64_t last_bytes) {
  before_[2 * size_t{right}] |= static_cast<uint32_t>(last_bytes);
  before_[2 * size_t{right} + 1] |= static_cast<uint32_t>(last_bytes >> 32);
}

void CutFilter::forbid_after(uint16_t left) {
  after_.resize(kCutCodes / 32);
  set(after_, left);
}

void CutFilter::add_cuts(const Chunk& chunk, Chunk::Masks& cuts) const {
  simd::dispatch([&](auto cpu) TOKENLOOM_INLINE {
    const Tables tables = {before_.data(), pairs_.data(), after_.empty() ? nullptr : after_.data()};
    const std::span<const uint16_t> codes = chunk.wide_chars();
    // A bit for each wide character, after 15 unused ones: whether it can be cut from the wide one before it.
    uint16_t apart[Chunk::kCapacity / 32 + 8];
    apart[0] = 0;
    size_t filled = 1;
    for (size_t first = 0; first < codes.size(); first += 16) {
      apart[filled++] = static_cast<uint16_t>(~find_joined(cpu, tables, &codes[first]));
    }
    simd::store(apart + filled, uint64_t{0});

    size_t bit = 15;
    const Chunk::Masks& starts = chunk.wide_starts();
    simd::for_each_nonzero(cpu, starts.data(), chunk.blocks(), [&](size_t block) TOKENLOOM_INLINE {
      const uint64_t after_wide = cpu.high_bits(chunk.data() + block * simd::kBlock - 1);
      cuts[block] |=
          cpu.deposit(simd::load<uint64_t>(apart + bit / 16) >> (bit % 16), starts[block]) & after_wide;
      bit += std::popcount(starts[block]);
    });
  });
}

}  // namespace tokenloom
