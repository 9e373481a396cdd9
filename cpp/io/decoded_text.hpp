#pragma once

#include <functional>

#include "io/byte_stream.hpp"

namespace tokenloom {

// How much of a text is looked at to learn its layout. It decides records, so it can never change.
constexpr size_t kHeadBytes = 64 << 10;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

// Decodes what the engine cannot: "gzip", "bz2", "xz", and "zstd" where there is no libzstd.
using ForeignDecoder =
    std::function<std::unique_ptr<ByteStream>(std::string_view codec, std::unique_ptr<ByteStream>)>;

struct DecodedText {
  std::unique_ptr<PeekedStream> stream;  // UTF-8, with the byte order mark if there is one.
  bool is_plain = true;                  // Its bytes are the file's, so it can be read from any offset.
};

struct DecodeOptions {
  bool named_compressed = false;
  bool has_lines = true;  // Otherwise a carriage return is text, whatever the others look like.
  size_t buffer_bytes = 0;
};

// Undoes compression, UTF-16 and old Mac line ends, which it knows by their first bytes. Throws DataError for
// a file that is plainly no text, such as a Git LFS pointer.
DecodedText decode_text(std::unique_ptr<ByteStream> stored, const DecodeOptions& options,
                        const ForeignDecoder& foreign);

}  // namespace tokenloom
