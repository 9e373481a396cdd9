#pragma once

#include <memory>

#include "tokenizer/decoder.hpp"
#include "tokenizer/model.hpp"
#include "tokenizer/normalize/normalizer.hpp"
#include "tokenizer/vocabulary.hpp"
#include "tokenloom/tokenizer.hpp"

namespace tokenloom {

// A text is cut at the added tokens that are not normalized. Each gap is normalized and cut at the other
// added tokens. Each stretch that remains is prepared and goes to the model.
struct Pipeline {
  std::shared_ptr<const Vocabulary> vocabulary;
  NormalizerChain normalizer;
  NormalizerChain preparation;        // What the pre-tokenizer does that the model does not.
  NormalizerChain first_preparation;  // Before that, for a stretch at the very start of the text.
  std::unique_ptr<const Model> model;
  // The same without the pieces that are special tokens, for users' words. Null if `model` never yields any.
  std::unique_ptr<const Model> plain_model;
  DecodeRules decode_rules;
};

// Returns null if two added tokens are spelled alike, or one is empty, once they are normalized: what the
// reference does then is not defined.
std::unique_ptr<Tokenizer> make_native_tokenizer(Pipeline pipeline);

}  // namespace tokenloom
