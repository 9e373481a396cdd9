#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "simd/portable.hpp"

namespace tokenloom {

// A padded copy of the next few kilobytes of a text, with an index of its wide (not ASCII) characters.
class Chunk {
 public:
  static constexpr size_t kCapacity = 16384;
  // Readable bytes on both sides of the text. A block's worth of spaces follows it.
  static constexpr size_t kPadding = 128;
  // Stands for every character beyond U+FFFF among wide_chars().
  static constexpr uint16_t kAstral = 0;

  // Room for something at each byte, and for what whole blocks write past the end.
  template <typename T>
  using PerByte = std::array<T, kCapacity + kPadding>;
  // A bit for each byte, and room for a vector of masks past the end.
  using Masks = std::array<uint64_t, kCapacity / simd::kBlock + 16>;

  // Copies the whole characters of `text` that fit, after a space if `space_first`. Returns how many of its
  // bytes that is.
  size_t load(std::string_view text, bool space_first = false);

  const char* data() const { return bytes_.data() + kPadding; }
  size_t size() const { return size_; }
  size_t blocks() const { return simd::count_blocks(size_); }
  std::string_view text() const { return {data(), size_}; }

  // Where each wide character starts, and its code point. 32 more of those may be read.
  const Masks& wide_starts() const { return leads_; }
  std::span<const uint16_t> wide_places() const { return {wide_places_.data(), wide_count_}; }
  std::span<const uint16_t> wide_chars() const { return {wide_chars_.data(), wide_count_}; }

  bool holds(uint16_t wide_char) const {
    uint16_t count = 0;
    for (const uint16_t code : wide_chars()) count += code == wide_char ? 1 : 0;
    return count != 0;
  }

  // The places of the set bits of `masks` before `size`, and then `size`. Valid until the next call.
  std::span<const uint16_t> list_bounds(const Masks& masks, size_t size);

 private:
  alignas(64) std::array<char, kCapacity + 2 * kPadding> bytes_{};
  size_t size_ = 0;
  size_t wide_count_ = 0;
  Masks leads_{};
  PerByte<uint16_t> wide_places_{};
  PerByte<uint16_t> wide_chars_{};
  PerByte<uint16_t> bounds_{};
};

inline void set_bit(Chunk::Masks& masks, size_t at) { masks[at / 64] |= uint64_t{1} << (at % 64); }
inline void clear_bit(Chunk::Masks& masks, size_t at) { masks[at / 64] &= ~(uint64_t{1} << (at % 64)); }
inline bool has_bit(const Chunk::Masks& masks, size_t at) { return (masks[at / 64] >> (at % 64) & 1) != 0; }

// The place of the last set bit before `at`, or 0.
size_t previous_bit(const Chunk::Masks& masks, size_t at);

}  // namespace tokenloom
