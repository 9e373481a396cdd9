#pragma once

#include <bit>
#include <cstring>
#include <string_view>
#include <type_traits>

#include "simd/byte_lanes.hpp"

// Finds the rare bytes at which a pass over a text has work to do.
namespace tokenloom {

// U+2581, which SentencePiece writes for a space.
inline constexpr std::string_view kMetaspace = "\xE2\x96\x81";

// Marks the bytes from `low` to `high`.
inline byte_lanes::Lanes within(byte_lanes::Lanes bytes, uint8_t low, uint8_t high) {
  const auto moved = reinterpret_cast<byte_lanes::UnsignedLanes>(bytes) + static_cast<uint8_t>(0x80 - low);
  return reinterpret_cast<byte_lanes::Lanes>(moved) <= static_cast<int8_t>(high - low - 0x80);
}

// The first position from `at` that `flags(bytes, next)` or `flags(bytes, next, after_next)` marks, or `end`.
// The bytes after the last are 0.
template <typename Flags>
const char* find_flagged(const char* at, const char* end, const Flags& flags) {
  using namespace byte_lanes;
  const auto flags_at = [&](const char* bytes) -> Lanes {
    if constexpr (std::is_invocable_v<Flags, Lanes, Lanes>) {
      return flags(load(bytes), load(bytes + 1));
    } else {
      return flags(load(bytes), load(bytes + 1), load(bytes + 2));
    }
  };
  for (; end - at >= 2 * kCount + 2; at += 2 * kCount) {
    const Lanes low = flags_at(at);
    const Lanes high = flags_at(at + kCount);
    if (top_bits(low | high) != 0) return at + std::countr_zero(top_bits(low) | top_bits(high) << kCount);
  }
  if (at == end) return end;
  char tail[3 * kCount + 2] = {};
  std::memcpy(tail, at, end - at);
  uint64_t bits = 0;
  for (int part = 0; part < end - at; part += kCount)
    bits |= uint64_t{top_bits(flags_at(tail + part))} << part;
  return at + std::countr_zero(bits | uint64_t{1} << (end - at));
}

// As std::string_view::find, but fast also where the needle's first byte is common. It must not be empty.
inline const char* find_literal(const char* at, const char* end, std::string_view needle) {
  if (needle.size() == 1) {
    const void* found = at == end ? nullptr : std::memchr(at, needle[0], end - at);
    return found == nullptr ? end : static_cast<const char*>(found);
  }
  const auto flags = [first = needle[0], second = needle[1]](auto bytes, auto next) {
    return byte_lanes::equal(bytes, first) & byte_lanes::equal(next, second);
  };
  while ((at = find_flagged(at, end, flags)) != end && !std::string_view(at, end).starts_with(needle)) ++at;
  return at;
}

}  // namespace tokenloom
