#pragma once

#include <bit>

#include "io/byte_stream.hpp"

namespace tokenloom {

// UTF-16 into UTF-8. A lone surrogate becomes three bytes that are not UTF-8, so only its record is bad.
std::unique_ptr<ByteStream> decode_utf16(std::unique_ptr<ByteStream> source, std::endian order);

}  // namespace tokenloom
