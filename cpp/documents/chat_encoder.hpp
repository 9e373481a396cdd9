#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/channel.hpp"
#include "documents/rendered_text.hpp"
#include "formats/field_reader.hpp"

namespace tokenloom {

// The host gets each record's fields as a JSON array, in the order of ChatOptions and with null for an absent
// one, and answers with as many texts.
using ChatChannel = Channel<std::vector<std::string>, std::vector<RenderedText>>;

struct ChatOptions {
  // Messages, prompt and completion, then any others. A record needs the first, or else the next two.
  std::vector<FieldNames> fields;
  std::vector<TokenId> markers;  // The added tokens that the template writes.
};

// Conversations, rendered by the host and tokenized here.
std::shared_ptr<const RecordEncoder> chat_encoder(std::shared_ptr<const Tokenizer> tokenizer,
                                                  std::shared_ptr<ChatChannel> channel, ChatOptions options);

}  // namespace tokenloom
