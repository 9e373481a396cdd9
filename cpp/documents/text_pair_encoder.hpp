#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "tokenloom/encoder.hpp"
#include "tokenloom/holdout.hpp"
#include "tokenloom/tokenizer.hpp"

namespace tokenloom {

struct TextPairOptions {
  FieldNames first;
  FieldNames second;  // Empty for one text.
  // The special tokens around the texts.
  std::vector<TokenId> before;
  std::vector<TokenId> between;
  std::vector<TokenId> after;

  FieldNames label;                  // Empty for none.
  std::vector<std::string> classes;  // If not empty, a label is one of these, and stands for its place.
  bool is_regression = false;

  SpecialText special_text = SpecialText::kPlain;
  Holdout holdout;
};

// One text or two, uncut, with their special tokens. The annotation has the label, and where the second
// starts.
std::shared_ptr<const RecordEncoder> text_pair_encoder(std::shared_ptr<const Tokenizer> tokenizer,
                                                       TextPairOptions options);

// The labels of all the records that `sieve` takes for documents, as they are spelled. It stops once it has
// more than `most`.
std::set<std::string> label_spellings(const RecordInput& input, const RecordEncoder& sieve,
                                      const FieldNames& label, size_t most);

}  // namespace tokenloom
