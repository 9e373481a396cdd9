#pragma once

#include <cstdint>
#include <string_view>

#include "tokenloom/error.hpp"

namespace tokenloom::parquet {

// For whatever the engine does not read, be it rare or damaged. Its callers find out which.
inline void require(bool is_usual) {
  if (!is_usual) throw DataError("the file is corrupt; copy or download it again");
}

// Each of these takes from the front of `bytes`.

inline std::string_view take_bytes(std::string_view& bytes, uint64_t count) {
  require(count <= bytes.size());
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

inline uint64_t take_little_endian(std::string_view& bytes, size_t count) {
  const std::string_view taken = take_bytes(bytes, count);
  uint64_t value = 0;
  for (size_t at = 0; at < count; ++at) value |= uint64_t{static_cast<uint8_t>(taken[at])} << (8 * at);
  return value;
}

inline uint64_t take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    require(shift < 64);
    const uint64_t byte = take_little_endian(bytes, 1);
    value |= (byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
}

// Four bytes of size, then that many.
inline std::string_view take_sized(std::string_view& bytes) {
  return take_bytes(bytes, take_little_endian(bytes, 4));
}

}  // namespace tokenloom::parquet
