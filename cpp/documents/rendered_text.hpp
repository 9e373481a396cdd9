#pragma once

#include <span>
#include <string>
#include <vector>

#include "tokenloom/encoder.hpp"
#include "tokenloom/tokenizer.hpp"

namespace tokenloom {

// Bytes [begin, end) are trained on. Those from `marker` on are one token; it equals `end` if none is known.
struct Reply {
  size_t begin = 0;
  size_t marker = 0;
  size_t end = 0;
};

// What a chat template made of one record.
struct RenderedText {
  RecordOutcome::Status status = RecordOutcome::Status::kDocument;
  std::string text;  // For a bad record, the cause and the fix.
  std::vector<ByteRange> verbatim;
  std::vector<Reply> replies;  // Sorted and disjoint.
  uint32_t lone_surrogates = 0;
};

// Tokenizes each text as a whole, and marks the tokens that hold any byte of a reply. Fills the ids, the loss
// and `has_special_text` of `out`, which has an outcome for each text. Texts that are no document are empty.
void encode_rendered(const Tokenizer& tokenizer, std::span<const RenderedText> texts,
                     std::span<const TokenId> markers, EncodedRecords& out);

}  // namespace tokenloom
