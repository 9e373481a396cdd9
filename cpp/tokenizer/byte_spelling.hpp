#pragma once

#include <array>
#include <cstdint>

namespace tokenloom {

// ByteLevel spells a printable Latin-1 byte as itself, and the other 68, in order, from U+0100 on.
inline constexpr auto kByteSpellings = [] {
  std::array<char32_t, 256> spellings{};
  char32_t shifted = 0x100;
  for (char32_t byte = 0; byte < spellings.size(); ++byte) {
    const bool is_printable = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    spellings[byte] = is_printable ? byte : shifted++;
  }
  return spellings;
}();

// By code point: the byte that it spells, or -1.
inline constexpr auto kSpelledBytes = [] {
  std::array<int16_t, 256 + 68> bytes{};
  bytes.fill(-1);
  for (int16_t byte = 0; byte < 256; ++byte) bytes[kByteSpellings[byte]] = byte;
  return bytes;
}();

}  // namespace tokenloom
