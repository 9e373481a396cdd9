#pragma once

#include <vector>

#include "chat/jinja/heap.hpp"

namespace tokenloom::chat {

using jinja::Heap;
using jinja::Value;

enum class Role : uint8_t { kSystem, kUser, kAssistant, kTool, kOther };

struct Message {
  Value fields;  // A dict with `role`, and with no nulls.
  Role role = Role::kOther;
  bool is_trained = false;
};

// A record's fields: text as it is, and anything else parsed. Undefined where it has none.
struct ChatRecord {
  Value messages, prompt, completion, system, tools, variables, label, chosen, history, functions;
  Value rejected = {};  // An answer to compare with `completion`. Its messages follow that one's.
};

// The usual shapes of a chat record, brought to one.
struct Conversation {
  std::vector<Message> messages;
  Value tools;                      // A list that is not empty, or None.
  Value variables;                  // The record's own arguments for the template: a dict, or undefined.
  bool is_from_table = false;       // Its objects have been given one another's keys, with null.
  bool has_partial_weight = false;  // A reply's weight is neither 0 nor 1.
  bool is_rejected = false;         // KTO's `label: false`.
  uint32_t lone_surrogates = 0;
  size_t completion_size = 0;  // How many of the last messages came of each of those fields.
  size_t rejected_size = 0;
  uint64_t hash = 0;         // For a holdout.
  uint64_t prompt_hash = 0;  // For a store, which may later be parted either way.
};

enum class Hashed : uint8_t { kNothing, kMessages, kPrompt };

struct ReadingOptions {
  std::string system;  // For a conversation that has none.
  Hashed hashed = Hashed::kNothing;
};

// Throws DataError with the cause and the fix.
void read_conversation(const ChatRecord& record, const ReadingOptions& options, Heap& heap,
                       Conversation& out);

// Helpers for a message's fields. A key must outlive the heap's values.
void put(Heap& heap, Value dict, std::string_view key, Value value);
void erase(Value dict, std::string_view key);
void remove_null_members(Value dict);
Role role_of(std::string_view name);
std::string_view role_name(const Message& message);
// The call or schema that a {"type": "function", "function": ...} holds, or else `item` itself.
Value function_of(Value item);
Value as_function(Heap& heap, Value function);

}  // namespace tokenloom::chat
