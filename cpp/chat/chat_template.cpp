#include "chat/chat_template.hpp"

#include <algorithm>

#include "chat/jinja/operators.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom::chat {
namespace {

using jinja::member;

// Templates disagree on what a message holds that only calls a tool.
enum class Blank : uint8_t { kAsGiven, kNone, kEmptyText, kNoParts, kAbsent };

bool is_blank(const Message& message) { return !member(message.fields, "content").is_true(); }

Value list_messages(std::span<const Message> messages, Blank blank, Heap& heap) {
  const Value list = heap.list();
  for (const Message& message : messages) {
    Value fields = message.fields;
    if (blank != Blank::kAsGiven && is_blank(message)) {
      fields = copy_of_dict(heap, fields);
      put(heap, fields, "content",
          blank == Blank::kNone      ? Value::none()
          : blank == Blank::kNoParts ? heap.list()
                                     : heap.text(""));
      if (blank == Blank::kAbsent) erase(fields, "content");
    }
    heap.push(*list.list, fields);
  }
  return list;
}

}  // namespace

ChatTemplate::ChatTemplate(std::shared_ptr<const jinja::Program> program, Spelling spelling, TurnMarks marks,
                           std::vector<ReplyMarker> reply_markers, std::string added_stop,
                           bool has_generation_tags)
    : spelling(std::move(spelling)),
      marks(std::move(marks)),
      added_stop(std::move(added_stop)),
      has_generation_tags(has_generation_tags),
      program_(std::move(program)),
      reply_markers_(std::move(reply_markers)) {
  std::vector<ByteTrie::Entry> literals;
  literals.reserve(reply_markers_.size());
  for (const ReplyMarker& marker : reply_markers_)
    literals.push_back({marker.spelling, static_cast<uint32_t>(literals.size())});
  reply_marker_finder_ = LiteralFinder(std::move(literals));
}

Rendering ChatTemplate::render(const Conversation& conversation, const Origins& origins, size_t message_count,
                               bool adds_generation_prompt, Heap& heap,
                               const jinja::Fallback& fallback) const {
  const auto messages = std::span(conversation.messages).first(message_count);
  const Value variables =
      conversation.variables.is_dict() ? copy_of_dict(heap, conversation.variables) : heap.dict();
  put(heap, variables, "tools", conversation.tools);
  put(heap, variables, "add_generation_prompt", Value::boolean(adds_generation_prompt));
  std::string cause;
  for (const Blank blank :
       {Blank::kAsGiven, Blank::kNone, Blank::kEmptyText, Blank::kNoParts, Blank::kAbsent}) {
    try {
      put(heap, variables, "messages", list_messages(messages, blank, heap));
      jinja::Text& text = *jinja::render(*program_, variables, heap, fallback).text;
      if (text.stretches.empty())
        text.stretches = {
            std::construct_at(heap.allocate<jinja::Stretch>(), jinja::Stretch{text.size, text.origin}), 1};
      return {conversation, origins, message_count, bytes_of(text), text.stretches};
    } catch (const jinja::TemplateError& error) {
      if (blank <= Blank::kEmptyText) cause = error.what();
      if (std::ranges::none_of(messages, is_blank)) break;
    }
  }
  cause.resize(utf8::skip_characters(cause, 0, 300));
  throw DataError("the chat template refuses this conversation: " + cause);
}

void ChatTemplate::find_typed_text(const Rendering& rendering, std::vector<ByteRange>& out) const {
  const auto add = [&out](size_t begin, size_t end) {
    if (begin == end) return;
    if (out.empty() || out.back().end != begin) out.push_back({begin, end});
    out.back().end = end;
  };
  size_t end = 0;
  for (const jinja::Stretch stretch : rendering.stretches) {
    size_t begin = std::exchange(end, stretch.end);
    const Part part = part_of(stretch.origin);
    if (part == Part::kTemplate) continue;
    if ((part == Part::kContent || part == Part::kReasoning) && !reply_markers_.empty() &&
        rendering.conversation.messages[index_of(stretch.origin)].role == Role::kAssistant) {
      const size_t start = begin;
      const std::string_view text = rendering.text.substr(start, end - start);
      std::map<uint32_t, size_t> last_closings;
      for (size_t from = 0; const auto found = reply_marker_finder_.find(text, from);) {
        from = found.end;
        // One that begins something in the middle of a line, and never ends it, is only being spoken of.
        const std::string& closing = reply_markers_[found.value].closing;
        if (!closing.empty() && found.begin > 0 && text[found.begin - 1] != '\n') {
          const auto [last, is_new] = last_closings.try_emplace(found.value);
          if (is_new) last->second = text.rfind(closing);
          if (last->second == text.npos || last->second < found.end) continue;
        }
        add(std::exchange(begin, start + found.end), start + found.begin);
      }
    }
    add(begin, end);
  }
}

}  // namespace tokenloom::chat
