#pragma once

#include <memory>
#include <string>
#include <vector>

#include "chat/chat_template.hpp"
#include "documents/field_format.hpp"
#include "documents/rendered_text.hpp"

namespace tokenloom {

struct ChatOptions {
  enum class Loss : uint8_t { kResponse, kLast, kAll };

  std::shared_ptr<const chat::ChatTemplate> usual_template;
  std::shared_ptr<const chat::ChatTemplate> tool_template;  // For conversations with tools.
  jinja::Fallback fallback;
  std::vector<std::pair<std::string, TokenId>> markers;  // The added tokens that the templates write.
  SpecialText special_text = SpecialText::kPlain;

  std::vector<FieldNames> fields;  // One for each member of chat::ChatRecord.
  FieldFormat prompt;              // Each stands for that field, unless it is empty.
  FieldFormat completion;
  IgnoredFields ignored;  // In a record that has no list of messages.
  std::string system;

  Loss loss = Loss::kResponse;
  bool splits_turns = false;  // One document for each reply.
  bool prompts_only = false;
  Holdout holdout;
  bool holds_out_by_prompt = false;
};

// Conversations, as their chat template renders them.
class ChatEncoder final : public RecordEncoder {
 public:
  ChatEncoder(std::shared_ptr<const Tokenizer> tokenizer, ChatOptions options);

  EncodedRecords encode(std::span<const RawRecord> records, std::span<const uint64_t> keys) const override;

  // For `peek`: a JSON list with an object for each of the record's documents. Its `stretches` are
  // [message, role, first token, end], and `omitted` has [what, message or tool].
  std::string trace(std::string_view record) const;

 private:
  class Batch;

  std::shared_ptr<const Tokenizer> tokenizer_;
  ChatOptions options_;
  Markers markers_;
};

}  // namespace tokenloom
