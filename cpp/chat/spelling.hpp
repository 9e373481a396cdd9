#pragma once

#include <array>
#include <map>

#include "chat/conversation.hpp"

namespace tokenloom::chat {

// How one template wants a conversation spelled. src/tokenloom/chat/probing.py finds it out.
struct Spelling {
  std::map<std::string, std::string, std::less<>> role_names;  // For roles that it knows by another name.
  // By Role: whether it reads content that is text, and content that is a list of typed parts.
  std::array<bool, 5> takes_text{true, true, true, true, true};
  std::array<bool, 5> takes_parts{};
  bool takes_argument_objects = true;
  bool takes_argument_text = true;  // JSON in a string.
  bool takes_bare_calls = true;     // Without {"type": "function", "function": ...} around them.
  bool takes_bare_tools = true;
};

// Also takes out the nulls that a table has added. Throws DataError for content that cannot be respelled.
void respell(Conversation& conversation, const Spelling& spelling, Heap& heap);

}  // namespace tokenloom::chat
