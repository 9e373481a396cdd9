#include "tokenizer/split/chunk.hpp"

#include <cstring>

#include "base/interruption.hpp"
#include "simd/dispatch.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {

size_t Chunk::load(std::string_view text, bool space_first) {
  const size_t prefix = space_first ? 1 : 0;
  size_t taken = std::min(text.size(), kCapacity - prefix);
  if (taken < text.size()) {
    check_interruption();
    taken = utf8::previous(text.data() + taken + 1) - text.data();
  }
  char* const bytes = bytes_.data() + kPadding;
  bytes[0] = ' ';
  std::memcpy(bytes + prefix, text.data(), taken);
  size_ = prefix + taken;
  std::memset(bytes + size_, ' ', kPadding);

  simd::dispatch([&](auto cpu) TOKENLOOM_INLINE {
    const size_t block_count = blocks();
    for (size_t block = 0; block < block_count; ++block)
      leads_[block] = cpu.leads(bytes + block * simd::kBlock);
    size_t count = 0;
    simd::for_each_nonzero(cpu, leads_.data(), block_count, [&](size_t block) TOKENLOOM_INLINE {
      const size_t at = block * simd::kBlock;
      count += cpu.decode_wide(bytes + at, leads_[block], at, &wide_places_[count], &wide_chars_[count]);
    });
    wide_count_ = count;
  });
  return taken;
}

std::span<const uint16_t> Chunk::list_bounds(const Masks& masks, size_t size) {
  uint16_t* end = bounds_.data();
  simd::dispatch([&](auto cpu) TOKENLOOM_INLINE {
    const size_t whole = size / simd::kBlock;
    uint16_t* out = end;
    for (size_t block = 0; block < whole; ++block)
      out = cpu.list_bits(masks[block], block * simd::kBlock, out);
    const uint64_t last = uint64_t{1} << (size % simd::kBlock);
    end = cpu.list_bits((masks[whole] & (last - 1)) | last, whole * simd::kBlock, out);
  });
  return {bounds_.data(), end};
}

size_t previous_bit(const Chunk::Masks& masks, size_t at) {
  size_t block = at / 64;
  uint64_t mask = masks[block] & ((uint64_t{1} << (at % 64)) - 1);
  while (mask == 0 && block > 0) mask = masks[--block];
  return mask == 0 ? 0 : block * 64 + std::bit_width(mask) - 1;
}

}  // namespace tokenloom
