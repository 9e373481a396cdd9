#pragma once

#include <memory>

#include "chat/jinja/program.hpp"
#include "chat/spelling.hpp"
#include "chat/turns.hpp"
#include "tokenloom/tokenizer.hpp"

namespace tokenloom::chat {

// A token of the model's own format, such as <think>, which a reply may hold.
struct ReplyMarker {
  std::string spelling;
  std::string closing;  // The token that ends what it begins, if there is one.
};

// A template, with what has been found out about it. Threads share it.
class ChatTemplate {
 public:
  ChatTemplate(std::shared_ptr<const jinja::Program> program, Spelling spelling, TurnMarks marks,
               std::vector<ReplyMarker> reply_markers, std::string added_stop, bool has_generation_tags);

  // Renders the first `message_count` messages. Throws DataError if the template refuses them.
  Rendering render(const Conversation& conversation, const Origins& origins, size_t message_count,
                   bool adds_generation_prompt, Heap& heap, const jinja::Fallback& fallback) const;

  // Appends the bytes of a rendering in which no marker may become a token: all that the record gave, but
  // for the markers that a reply may hold.
  void find_typed_text(const Rendering& rendering, std::vector<ByteRange>& out) const;

  const Spelling spelling;
  const TurnMarks marks;
  // For a template that closes a reply only when another message follows: the token to put after the last.
  const std::string added_stop;
  const bool has_generation_tags;

 private:
  std::shared_ptr<const jinja::Program> program_;
  std::vector<ReplyMarker> reply_markers_;
  LiteralFinder reply_marker_finder_;
};

}  // namespace tokenloom::chat
