#pragma once

#include <span>
#include <string_view>

#include "tokenloom/tokenizer.hpp"

namespace tokenloom {

// A text as languages keep them: UTF-8, or one code point in each unit of 1, 2 or 4 bytes.
struct WideText {
  enum class Encoding : uint8_t { kUtf8, kLatin1, kUcs2, kUcs4 };

  const void* units;
  size_t size;
  Encoding encoding;
};

// The text in UTF-8, with U+FFFD for each surrogate. It lies in `scratch` unless it was UTF-8 already.
std::string_view to_utf8(const WideText& text, Buffer<char>& scratch);

// Encodes on the caller's thread and up to `threads - 1` others. An InterruptionScope of the caller's stops
// them all.
Ragged<TokenId> encode_batch(const Tokenizer& tokenizer, std::span<const WideText> texts,
                             SpecialText special_text, size_t threads);

}  // namespace tokenloom
