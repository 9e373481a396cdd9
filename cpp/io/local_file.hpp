#pragma once

#include <string>

#include "io/byte_stream.hpp"

namespace tokenloom {

// Reads a file from `offset` on. Throws DataError unless it still has the `size` that it was listed with.
std::unique_ptr<ByteStream> open_local_file(const std::string& path, uint64_t size, uint64_t offset);

}  // namespace tokenloom
