#pragma once

#include "io/byte_stream.hpp"

namespace tokenloom {

// Takes ISA-L's decoder from the library at `path`, if that has one that works. Only the first call counts.
void load_isal(const char* path);
bool has_native_gzip();

// Decodes every member of `compressed`. Needs has_native_gzip().
std::unique_ptr<ByteStream> decode_gzip(std::unique_ptr<ByteStream> compressed, size_t buffer_bytes);

}  // namespace tokenloom
