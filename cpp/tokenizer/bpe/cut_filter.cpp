#include "tokenizer/bpe/cut_filter.hpp"

#include "simd/dispatch.hpp"

namespace tokenloom {

void CutFilter::forbid_between(uint16_t left, uint16_t right) {
  const uint32_t bit = pair_bit(left, right);
  pairs_[bit / 32] |= uint32_t{1} << (bit % 32);
}

void CutFilter::forbid_before(uint16_t right, uint64_t last_bytes) { before_[right] |= last_bytes; }

void CutFilter::forbid_after(uint16_t left) {
  after_.resize(kCodes);
  after_[left] = true;
}

void CutFilter::add_cuts(const Chunk& chunk, Chunk::Masks& cuts) const {
  simd::dispatch([&](auto /*cpu*/) TOKENLOOM_INLINE {
    const std::span<const uint16_t> places = chunk.wide_places();
    const uint16_t* const chars = chunk.wide_chars().data();
    const uint32_t* const pairs = pairs_.data();
    const uint64_t* const before = before_.data();
    const bool has_after = !after_.empty();
    for (size_t index = 1; index < places.size(); ++index) {
      const size_t at = places[index];
      const auto last_byte = static_cast<uint8_t>(chunk.data()[at - 1]);
      const uint32_t bit = pair_bit(chars[index - 1], chars[index]);
      uint64_t joined = pairs[bit / 32] >> (bit % 32) | before[chars[index]] >> (last_byte % 64);
      if (has_after) joined |= after_[chars[index - 1]] ? 1 : 0;
      cuts[at / 64] |= (last_byte >> 7 & ~joined) << (at % 64);
    }
  });
}

}  // namespace tokenloom
