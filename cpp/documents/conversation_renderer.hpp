#pragma once

#include "chat/omissions.hpp"
#include "documents/chat_encoder.hpp"

namespace tokenloom {

// Takes one record at a time from its fields to its chat template's text. One per thread.
class ConversationRenderer {
 protected:
  explicit ConversationRenderer(const ChatOptions& options);

  // Forgets the record before, and every value that came of it.
  void start(const RawRecord& record);
  // Undefined if the record lacks the field.
  jinja::Value value_of(const RecordFields& fields, size_t field);
  void read(const chat::ChatRecord& record);
  // Chooses the template, and spells the conversation as that wants it.
  void prepare();
  // Of the first `count` messages.
  chat::Rendering render(size_t count, bool adds_generation_prompt, RenderedText& text);
  // Counts and warns of what the rendering leaves out, from message `first_new` on.
  void note_omissions(const chat::Rendering& rendering, size_t first_new, RecordOutcome& outcome);

  const ChatOptions& options_;

  // Of the current record.
  jinja::Heap heap_;
  const chat::ChatTemplate* template_ = nullptr;
  chat::Conversation conversation_;
  chat::Origins origins_;
  std::vector<chat::Omission> omissions_;
  std::string warnings_;

 private:
  const chat::ReadingOptions reading_;
  uint32_t lone_surrogates_ = 0;
};

}  // namespace tokenloom
