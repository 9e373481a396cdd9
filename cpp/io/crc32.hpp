#pragma once

#include <cstdint>
#include <string_view>

namespace tokenloom {

// The checksum of gzip and Parquet.
uint32_t crc32(std::string_view bytes);

}  // namespace tokenloom
