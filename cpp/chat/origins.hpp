#pragma once

#include "chat/conversation.hpp"

// Labels every string of a conversation, so that each byte of its rendering can be traced back.
namespace tokenloom::chat {

enum class Part : uint8_t {
  kTemplate,
  // Of a message, whose index goes with them.
  kContent,
  kReasoning,
  kResults,  // Tools' results, which some formats keep inside the reply that asked for them.
  kDetail,   // Any other field, such as a name or a call's id.
  // Of a call, which is numbered through the whole conversation.
  kCallName,
  kCallArguments,
  kCallFrame,  // Its own keys and brackets.
  kTool,       // A schema, by its index.
  kVariable,
};

constexpr jinja::Origin origin_of(Part part, size_t index) {
  return static_cast<jinja::Origin>(index << 5 | static_cast<size_t>(part) << 1);
}
constexpr Part part_of(jinja::Origin origin) { return static_cast<Part>(origin >> 1 & 15); }
constexpr size_t index_of(jinja::Origin origin) { return origin >> 5; }
constexpr bool is_of_call(Part part) { return part >= Part::kCallName && part <= Part::kCallFrame; }

// What a rendering should show of a conversation.
struct Origins {
  struct Call {
    uint32_t message;
    bool has_arguments;
  };
  struct Words {
    jinja::Origin origin;  // A message's content or reasoning.
    std::string_view text;
  };

  std::vector<Call> calls;
  std::vector<Words> words;

  // For the origin of a message or a call.
  size_t message_of(jinja::Origin origin) const {
    return is_of_call(part_of(origin)) ? calls[index_of(origin)].message : index_of(origin);
  }
};

void label_origins(const Conversation& conversation, Origins& out);

// What a template made of a conversation's first `message_count` messages.
struct Rendering {
  const Conversation& conversation;
  const Origins& origins;
  size_t message_count;
  std::string_view text;
  std::span<const jinja::Stretch> stretches;
};

}  // namespace tokenloom::chat
