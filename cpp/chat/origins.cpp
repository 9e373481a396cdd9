#include "chat/origins.hpp"

#include <algorithm>

namespace tokenloom::chat {
namespace {

using jinja::bytes_of;
using jinja::Entry;
using jinja::member;

void label(Value& value, jinja::Origin origin) {
  value.origin = origin;
  if (value.is_text()) {
    value.text->origin = origin;
  } else if (value.is_indexed()) {
    for (Value& item : *value.list) label(item, origin);
  } else if (value.is_dict()) {
    for (Entry& entry : *value.dict) {
      label(entry.key, origin);
      label(entry.value, origin);
    }
  }
}

// Templates build markers around such words, as in '<|' + role + '|>', so they count as the template's own.
void label_keyword(Value& value, jinja::Origin origin) {
  const auto is_letter = [](char byte) {
    return ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') || byte == '_';
  };
  const bool is_word = value.is_text() && std::ranges::all_of(bytes_of(*value.text), is_letter);
  label(value, is_word ? jinja::kFromTemplate : origin);
}

void label_words(Value& value, jinja::Origin origin, Origins& out) {
  label(value, origin);
  if (value.is_true()) out.words.push_back({origin, value.is_text() ? bytes_of(*value.text) : "?"});
}

void label_content(Value& content, size_t index, Origins& out) {
  const auto is_typed = [](Value part) {
    return member(part, "type").is_text() || member(part, "text").is_text();
  };
  if (!content.is_indexed() || !std::ranges::all_of(*content.list, is_typed)) {
    return label_words(content, origin_of(Part::kContent, index), out);
  }
  label(content, origin_of(Part::kDetail, index));
  for (const Value part : *content.list) {
    for (auto& [key, value] : *part.dict) {
      const std::string_view name = bytes_of(*key.text);
      if (name == "type") label_keyword(value, origin_of(Part::kDetail, index));
      if (name == "text") label_words(value, origin_of(Part::kContent, index), out);
      if (name == "thinking") label_words(value, origin_of(Part::kReasoning, index), out);
    }
  }
}

void label_call(Value& call, size_t message, Origins& out) {
  const size_t number = out.calls.size();
  const Value function = function_of(call), arguments = member(function, "arguments");
  out.calls.push_back({static_cast<uint32_t>(message), arguments.is_true()});
  label(call, origin_of(call.is_dict() ? Part::kCallFrame : Part::kCallName, number));
  if (!call.is_dict()) return;
  for (const Value dict : {call, function}) {
    for (auto& [key, value] : *dict.dict) {
      const std::string_view name = bytes_of(*key.text);
      if (name == "name") label(value, origin_of(Part::kCallName, number));
      if (name == "arguments") label(value, origin_of(Part::kCallArguments, number));
      if (name == "id" || name == "type") label(value, origin_of(Part::kDetail, message));
    }
  }
}

}  // namespace

void label_origins(const Conversation& conversation, Origins& out) {
  out.calls.clear();
  out.words.clear();
  for (size_t index = 0; index < conversation.messages.size(); ++index) {
    for (auto& [key, value] : *conversation.messages[index].fields.dict) {
      const std::string_view name = bytes_of(*key.text);
      label(key, origin_of(Part::kDetail, index));
      if (name == "role") {
        if (conversation.messages[index].role == Role::kOther)
          label_keyword(value, origin_of(Part::kDetail, index));
      } else if (name == "content") {
        label_content(value, index, out);
      } else if (name == "reasoning_content") {
        label_words(value, origin_of(Part::kReasoning, index), out);
      } else if (name == "tool_calls") {
        for (Value& call : *value.list) label_call(call, index, out);
      } else {
        const bool is_reasoning = name == "thinking" || name == "reasoning" || name == "tool_plan";
        const bool is_results = name.starts_with("tool_res") || name.starts_with("tool_output");
        label(value, origin_of(is_reasoning ? Part::kReasoning
                               : is_results ? Part::kResults
                                            : Part::kDetail,
                               index));
      }
    }
  }
  if (conversation.tools.is_given()) {
    size_t index = 0;
    for (Value& tool : *conversation.tools.list) label(tool, origin_of(Part::kTool, index++));
  }
  if (conversation.variables.is_dict()) {
    for (Entry& entry : *conversation.variables.dict)
      label_keyword(entry.value, origin_of(Part::kVariable, 0));
  }
}

}  // namespace tokenloom::chat
