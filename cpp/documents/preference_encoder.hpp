#pragma once

#include "documents/chat_encoder.hpp"

namespace tokenloom {

struct PreferenceOptions {
  // For conversations. Its `fields` are the prompt, the chosen answer, the rejected one, the margin, the
  // system prompt, the tools and the template's variables. It has no templates if the tokenizer has none.
  ChatOptions chat;
  // Otherwise a record has one answer, in the place of the chosen, and a label in the place of the margin.
  bool is_paired = true;
  bool as_chat = false;  // Texts stand for a user's message and an assistant's.

  // For plain text.
  std::optional<TokenId> bos;
  std::optional<TokenId> eos;
  std::string eos_text;  // An answer that ends so has its EOS already.
  IgnoredFields ignored_beside_text;
};

// A prompt with two answers becomes one pair: the prompt and the chosen answer, then the prompt and the
// rejected one. Each is tokenized whole, and is trained on from where either departs from the prompt's own
// ids. With one answer, the document's second part is that answer.
std::shared_ptr<const RecordEncoder> preference_encoder(std::shared_ptr<const Tokenizer> tokenizer,
                                                        PreferenceOptions options);

}  // namespace tokenloom
