#pragma once

#include <memory>

#include "encoder.hpp"
#include "holdout.hpp"
#include "tokenizer.hpp"

namespace tokenloom {

struct TextOptions {
  FieldNames field = {"text", "content"};
  SpecialText special_text = SpecialText::kPlain;
  Holdout holdout;
  bool hash_texts = false;
  uint64_t crop_chars = 0;  // If not 0, only a random window of this many characters is tokenized.
  // The marks that documents will get. A text that spells one in the same place does not keep it as well.
  std::optional<TokenId> bos = std::nullopt;
  std::optional<TokenId> eos = std::nullopt;
};

// One string field to its bare ids. Without a tokenizer it only checks and measures the records.
class TextEncoder final : public RecordEncoder {
 public:
  TextEncoder(std::shared_ptr<const Tokenizer> tokenizer, TextOptions options)
      : tokenizer_(std::move(tokenizer)), options_(std::move(options)) {}

  EncodedRecords encode(std::span<const RawRecord> records, std::span<const uint64_t> keys) const override;

 private:
  std::shared_ptr<const Tokenizer> tokenizer_;
  TextOptions options_;
};

}  // namespace tokenloom
