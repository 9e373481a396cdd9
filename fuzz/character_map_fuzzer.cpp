#include "tokenizer/normalize/sentencepiece.hpp"
#include "tokenizer_checks.hpp"

// The first byte is the size of a text, and the map follows the text.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace tokenloom;
  if (size == 0 || size <= static_cast<uint8_t>(data[0])) return 0;
  std::string_view text(data + 1, static_cast<uint8_t>(data[0]));
  const std::string_view map(text.end(), data + size);
  text = text.substr(0, utf8::valid_prefix_size(text));
  try {
    const NormalizerPtr steps[] = {make_precompiled_normalizer(map),
                                   make_sentencepiece_normalizer({map, {"<s>"}})};
    for (const NormalizerPtr& step : steps) {
      for (const std::string_view input : {text, fuzz::kSampleText}) {
        Buffer<char> out;
        if (!utf8::is_valid(step->normalize(input, out))) std::abort();
      }
    }
  } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer.
  }
  return 0;
}
