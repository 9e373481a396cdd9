#include "chat/spelling.hpp"

#include <algorithm>

#include "chat/jinja/printing.hpp"

namespace tokenloom::chat {
namespace {

using jinja::bytes_of;
using jinja::Entry;
using jinja::Kind;
using jinja::member;

void remove_nulls(Value value) {
  if (value.is_indexed()) std::ranges::for_each(*value.list, remove_nulls);
  if (!value.is_dict()) return;
  remove_null_members(value);
  for (const Entry& entry : *value.dict) remove_nulls(entry.value);
}

// Whether a JSON schema has a null where none can mean anything.
bool has_filler(Value schema) {
  if (schema.is_indexed()) return std::ranges::any_of(*schema.list, has_filler);
  return schema.is_dict() && std::ranges::any_of(*schema.dict, [](const Entry& entry) {
           const std::string_view key = bytes_of(*entry.key.text);
           const bool holds_data = key == "default" || key == "const" || key.starts_with("example");
           return !holds_data && (entry.value.kind == Kind::kNone || has_filler(entry.value));
         });
}

void respell_content(const Message& message, size_t number, const Spelling& spelling, Heap& heap) {
  const auto role = static_cast<size_t>(message.role);
  Value& content = *find(message.fields, "content");
  if (content.is_text() && content.is_true() && !spelling.takes_text[role]) {
    const Value part = heap.dict();
    put(heap, part, "type", heap.text("text"));
    put(heap, part, "text", content);
    content = heap.tuple({part}, Kind::kList);
  }
  if (!content.is_indexed()) return;
  const bool is_all_text =
      std::ranges::all_of(*content.list, [](Value part) { return member(part, "text").is_text(); });
  if (message.role == Role::kTool && !is_all_text) return;  // A tool's result may be any list.
  remove_nulls(content);
  if (spelling.takes_parts[role]) return;
  if (!is_all_text) {
    throw DataError("the chat template takes only text, so the content of message " + std::to_string(number) +
                    R"( must be text, or parts such as {"type": "text", "text": "..."})");
  }
  const Heap::Mark mark = heap.begin();
  for (const Value part : *content.list) heap.write(*member(part, "text").text);
  content = heap.take(mark);
}

void respell_call(Value& call, Conversation& conversation, const Spelling& spelling, Heap& heap) {
  if (!call.is_dict()) return;
  if (conversation.is_from_table) remove_nulls(call);
  if (!spelling.takes_bare_calls && !member(call, "function").is_dict()) call = as_function(heap, call);
  const Value function = function_of(call), arguments = member(function, "arguments");
  if (!arguments.is_given() ||
      (arguments.is_text() && !arguments.is_true() && !spelling.takes_argument_text)) {
    put(heap, function, "arguments", spelling.takes_argument_objects ? heap.dict() : heap.text("{}"));
  } else if (arguments.is_dict() && !spelling.takes_argument_objects) {
    put(heap, function, "arguments", to_json(heap, arguments));
  } else if (arguments.is_text() && !spelling.takes_argument_text) {
    try {
      const Value object = from_json(heap, bytes_of(*arguments.text), conversation.lone_surrogates);
      if (object.is_dict()) put(heap, function, "arguments", object);
    } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): some tools take code, which stays text.
    }
  }
}

}  // namespace

void respell(Conversation& conversation, const Spelling& spelling, Heap& heap) {
  remove_nulls(conversation.variables);
  if (conversation.tools.is_given()) {
    const auto is_filled = [](Value tool) { return has_filler(member(function_of(tool), "parameters")); };
    conversation.is_from_table |= std::ranges::any_of(*conversation.tools.list, is_filled);
    if (conversation.is_from_table) remove_nulls(conversation.tools);
    for (Value& tool : *conversation.tools.list) {
      if (!spelling.takes_bare_tools && !member(tool, "function").is_dict()) tool = as_function(heap, tool);
    }
  }
  size_t number = 0;
  for (Message& message : conversation.messages) {
    ++number;
    if (message.role == Role::kOther) {
      if (const auto found = spelling.role_names.find(role_name(message));
          found != spelling.role_names.end()) {
        put(heap, message.fields, "role", heap.text(found->second));
        message.role = found->second == "tool" ? Role::kTool : Role::kSystem;
      }
    }
    if (member(message.fields, "content").is_defined()) respell_content(message, number, spelling, heap);
    if (const Value calls = member(message.fields, "tool_calls"); calls.is_indexed()) {
      for (Value& call : *calls.list) respell_call(call, conversation, spelling, heap);
    }
  }
}

}  // namespace tokenloom::chat
