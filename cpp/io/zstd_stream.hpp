#pragma once

#include "io/byte_stream.hpp"

namespace tokenloom {

// Whether the system's libzstd could be loaded. TOKENLOOM_LIBZSTD names another copy, or is empty for none.
bool has_native_zstd();

// Decodes every frame of `compressed`. Needs has_native_zstd().
std::unique_ptr<ByteStream> decode_zstd(std::unique_ptr<ByteStream> compressed, size_t buffer_bytes);
// The same at once. Returns whether the data is sound and fills `out` exactly.
bool decompress_zstd(std::string_view compressed, std::span<char> out);

}  // namespace tokenloom
