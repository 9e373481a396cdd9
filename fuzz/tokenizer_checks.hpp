#pragma once

#include <cstdlib>
#include <string_view>

#include "tokenizer/load/load.hpp"
#include "tokenloom/error.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom::fuzz {

inline constexpr std::string_view kSampleText =
    "  The <s>cafe\xCC\x81 ab\xE2\x96\x81 1000..\r\n\t\xE8\xAA\x9E\xEF\xBC\xA1 \xF0\x9F\x98\x80<unk> "
    "[UNK]</s> ";

// A file may be refused with a DataError. Whatever loads must give ids of its vocabulary, and valid text
// back.
template <typename Load>
void check_tokenizer(std::string_view bytes, const Load& load) {
  try {
    const LoadedTokenizer loaded = load(bytes, {{"<x>"}, 1});
    if (!loaded.tokenizer) return;
    // The file's own bytes hold its tokens.
    const std::string_view texts[] = {kSampleText, bytes.substr(0, utf8::valid_prefix_size(bytes))};
    EncodedTexts encoded;
    loaded.tokenizer->encode(texts, SpecialText::kMatch, encoded);
    loaded.tokenizer->encode(texts, SpecialText::kPlain, encoded);
    const ByteRange words{7, 16};
    const TemplatedText templated{kSampleText, {&words, 1}};
    loaded.tokenizer->encode_templated({&templated, 1}, {}, encoded);
    for (const TokenId id : encoded.ids.values) {
      if (!loaded.vocabulary->spelling(id)) std::abort();
    }
    if (!utf8::is_valid(loaded.tokenizer->decode(encoded.ids.values, false))) std::abort();
  } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer.
  }
}

}  // namespace tokenloom::fuzz
