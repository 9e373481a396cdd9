#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace tokenloom::simd {

static_assert(std::endian::native == std::endian::little);

// Text is handled in blocks of 64 bytes. Bit i of a mask belongs to byte i.
inline constexpr size_t kBlock = 64;

constexpr size_t count_blocks(size_t bytes) { return (bytes + kBlock - 1) / kBlock; }

template <typename T>
[[gnu::always_inline]] inline T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
[[gnu::always_inline]] inline void store(void* to, const T& value) {
  std::memcpy(to, &value, sizeof value);
}

// 1 or 0, hidden from the compiler so that it cannot turn arithmetic on it back into a branch.
[[gnu::always_inline]] inline uint32_t as_number(bool condition) {
  auto number = static_cast<uint32_t>(condition);
  asm("" : "+r"(number));
  return number;
}

// A value for each ASCII byte.
using AsciiTable = std::array<uint8_t, 128>;

// The low four bits of a block's 64 values, one mask for each bit.
using NibblePlanes = std::array<uint64_t, 4>;

// The operations that depend on the CPU. This is their definition; the other backends inherit from it and
// replace those that they can do faster.
struct Portable {
  // How many masks one vector register holds.
  static constexpr size_t kLanes = 1;

  template <typename Work>
  [[gnu::flatten]] static void run(Work& work) {
    work(Portable{});
  }

  // The bytes from 0xC0 up, which start the characters that are not ASCII.
  static uint64_t leads(const char* block) {
    return gather_bits(block, [](uint64_t word) { return (word & word << 1) >> 7; });
  }

  // The bytes from 0x80 to 0xBF.
  static uint64_t continuations(const char* block) {
    return gather_bits(block, [](uint64_t word) { return (word & ~(word << 1)) >> 7; });
  }

  // The bytes from 0x80 up.
  static uint64_t high_bits(const char* block) {
    return gather_bits(block, [](uint64_t word) { return word >> 7; });
  }

  // An ASCII byte's value is in `table`, and any other's is at the same place in `others`.
  static NibblePlanes classify(const char* block, const AsciiTable& table, const uint8_t* others) {
    char values[kBlock];
    for (size_t at = 0; at < kBlock; ++at) {
      const auto byte = static_cast<uint8_t>(block[at]);
      values[at] = static_cast<char>(byte < 0x80 ? table[byte] : others[at]);
    }
    NibblePlanes planes{};
    for (size_t bit = 0; bit < planes.size(); ++bit) {
      planes[bit] = gather_bits(values, [bit](uint64_t word) { return word >> bit; });
    }
    return planes;
  }

  // The places i where left[block[i - 1]] and right[block[i]] have no bit in common. Every byte that is not
  // ASCII counts as 0x7F.
  static uint64_t disjoint_pairs(const char* block, const AsciiTable& left, const AsciiTable& right) {
    const auto index = [](char byte) { return std::min<uint8_t>(static_cast<uint8_t>(byte), 0x7F); };
    uint64_t mask = 0;
    for (size_t at = 0; at < kBlock; ++at) {
      mask |= static_cast<uint64_t>((left[index((block - 1)[at])] & right[index(block[at])]) == 0) << at;
    }
    return mask;
  }

  // Writes `base` plus the place of each set bit and returns their end. May write 64 items in all.
  static uint16_t* list_bits(uint64_t mask, size_t base, uint16_t* out) {
    for (; mask != 0; mask &= mask - 1) *out++ = static_cast<uint16_t>(base + std::countr_zero(mask));
    return out;
  }

  // Lists the characters that start in a block and are not ASCII: `base` plus their places, and their code
  // points, with 0 for those beyond U+FFFF. Returns their number. May write 40 of each, and read 3 bytes
  // more.
  static size_t decode_wide(const char* block, uint64_t leads, size_t base, uint16_t* places,
                            uint16_t* codes) {
    size_t count = 0;
    for (; leads != 0; leads &= leads - 1, ++count) {
      const size_t at = std::countr_zero(leads);
      const auto word = load<uint32_t>(block + at);
      const uint32_t two = (word & 0x1F) << 6 | (word >> 8 & 0x3F);
      const uint32_t three = two << 6 | (word >> 16 & 0x3F);
      places[count] = static_cast<uint16_t>(base + at);
      codes[count] = static_cast<uint16_t>((word & 0x20) == 0 ? two : (word & 0x10) == 0 ? three : 0);
    }
    return count;
  }

  // Deals the low bits of `bits` out to the places that `mask` has set.
  static uint64_t deposit(uint64_t bits, uint64_t mask) {
    uint64_t dealt = 0;
    for (; mask != 0; mask &= mask - 1, bits >>= 1) dealt |= mask & -mask & -(bits & 1);
    return dealt;
  }

  // Which of up to 64 masks have a bit set. May read up to seven more.
  static uint64_t nonzero(const uint64_t* masks, size_t count) {
    uint64_t found = 0;
    for (size_t at = 0; at < count; ++at) found |= static_cast<uint64_t>(masks[at] != 0) << at;
    return found;
  }

  // The least of `Count` values, a multiple of 16.
  template <size_t Count>
  static uint32_t minimum(const uint32_t* values) {
    uint32_t least = values[0];
    for (size_t at = 1; at < Count; ++at) least = std::min(least, values[at]);
    return least;
  }

  // Writes values[i] for each set bit i, and returns their end. May read and write `Count` values in all.
  template <size_t Count>
  static uint32_t* select(const uint32_t* values, uint64_t mask, uint32_t* out) {
    for (; mask != 0; mask &= mask - 1) *out++ = values[std::countr_zero(mask)];
    return out;
  }

 private:
  // Collects the lowest bit of each byte of select(word). The product moves all eight into the top byte.
  template <typename Select>
  static uint64_t gather_bits(const char* block, Select select) {
    uint64_t mask = 0;
    for (size_t at = 0; at < kBlock; at += 8) {
      mask |= ((select(load<uint64_t>(block + at)) & 0x0101010101010101) * 0x0102040810204080) >> 56 << at;
    }
    return mask;
  }
};

// The places of each byte value's set bits, for backends that list a mask eight bits at a time.
alignas(16) inline constexpr auto kBitPlaces = [] {
  std::array<std::array<uint16_t, 8>, 256> places{};
  for (size_t byte = 0; byte < places.size(); ++byte) {
    size_t count = 0;
    for (uint16_t bit = 0; bit < 8; ++bit) {
      if ((byte >> bit & 1) != 0) places[byte][count++] = bit;
    }
  }
  return places;
}();

}  // namespace tokenloom::simd
