#include "documents/words.hpp"

#include <algorithm>
#include <vector>

namespace tokenloom {

EncodedTexts encode_words(const Tokenizer& tokenizer, std::span<const std::string_view> texts,
                          SpecialText special_text, std::span<const TokenId> markers) {
  EncodedTexts encoded;
  if (special_text == SpecialText::kMatch || markers.empty()) {
    tokenizer.encode(texts, special_text, encoded);
    return encoded;
  }
  std::vector<ByteRange> wholes(texts.size());
  std::vector<TemplatedText> templated(texts.size());
  for (size_t i = 0; i < texts.size(); ++i) {
    wholes[i] = {0, texts[i].size()};
    templated[i] = {texts[i], {&wholes[i], 1}};
  }
  tokenizer.encode_templated(templated, markers, encoded);
  return encoded;
}

size_t shared_ids(std::span<const TokenId> first, std::span<const TokenId> second) {
  return static_cast<size_t>(std::ranges::mismatch(first, second).in1 - first.begin());
}

}  // namespace tokenloom
