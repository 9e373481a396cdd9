#pragma once

#include "chat/origins.hpp"

namespace tokenloom::chat {

// Something of a conversation that its rendering does not show.
struct Omission {
  enum class Kind : uint8_t { kMessage, kPartOfMessage, kReasoning, kCall, kTool };

  Kind kind;
  size_t index;  // Of the message, or of the tool.
};

void find_omissions(const Rendering& rendering, std::vector<Omission>& out);

// A line that tells the user of it. Throws DataError for a message whose role no template knows, which is
// more likely a slip in the data than a lack of this template.
std::string warning_for(const Omission& omission, const Conversation& conversation);

}  // namespace tokenloom::chat
