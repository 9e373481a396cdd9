#include "io/crc32.hpp"

#include <array>

namespace tokenloom {
namespace {

constexpr size_t kStep = 16;

// What a byte adds to the remainder, when 0 to 15 others follow it.
constexpr auto kTables = [] {
  std::array<std::array<uint32_t, 256>, kStep> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t remainder = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) remainder = remainder >> 1 ^ ((remainder & 1) != 0 ? 0xEDB88320 : 0);
      table[byte] = remainder;
    }
  }
  return tables;
}();

}  // namespace

uint32_t crc32(std::string_view bytes) {
  uint32_t remainder = ~uint32_t{0};
  for (; bytes.size() >= kStep; bytes.remove_prefix(kStep)) {
    uint32_t next = 0;
    for (size_t at = 0; at < kStep; ++at) {
      const uint32_t carried = at < sizeof remainder ? remainder >> (8 * at) : 0;
      next ^= kTables[kStep - 1 - at][(static_cast<uint8_t>(bytes[at]) ^ carried) & 0xFF];
    }
    remainder = next;
  }
  for (const char byte : bytes)
    remainder = remainder >> 8 ^ kTables[0][(static_cast<uint8_t>(byte) ^ remainder) & 0xFF];
  return ~remainder;
}

}  // namespace tokenloom
