#include "chat/conversation.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "chat/jinja/operators.hpp"
#include "chat/jinja/printing.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom::chat {
namespace {

using jinja::bytes_of;
using jinja::Entry;
using jinja::Kind;
using jinja::member;

constexpr std::string_view kRoleNames[] = {"system", "user", "assistant", "tool"};
constexpr std::pair<std::string_view, Role> kRoles[] = {
    {"user", Role::kUser},         {"assistant", Role::kAssistant}, {"system", Role::kSystem},
    {"tool", Role::kTool},         {"human", Role::kUser},          {"gpt", Role::kAssistant},
    {"chatgpt", Role::kAssistant}, {"bing", Role::kAssistant},      {"bard", Role::kAssistant},
    {"bot", Role::kAssistant},     {"model", Role::kAssistant},     {"observation", Role::kTool},
};
constexpr std::string_view kExample = R"({"role": "user", "content": "..."})";

// Names a message in an error.
struct Place {
  std::string_view field;
  size_t item = 0;

  std::string name() const {
    return (item > 0 ? "item " + std::to_string(item) + " of " : "") + std::string(field);
  }
};

class Reader {
 public:
  Reader(Heap& heap, Conversation& out) : heap_(heap), out_(out), messages_(out.messages) {}

  void read(const ChatRecord& record, const ReadingOptions& options) {
    size_t prompt_size = 0;
    if (record.messages.is_given()) {
      add_messages(parsed(record.messages, "the messages"), "the messages");
    } else {
      add_turns(record.prompt, "user", "the prompt");
      prompt_size = messages_.size();
      add_turns(record.completion, "assistant", record.rejected.is_given() ? "`chosen`" : "the completion");
      out_.completion_size = messages_.size() - prompt_size;
      add_turns(record.rejected, "assistant", "`rejected`");
      out_.rejected_size = messages_.size() - prompt_size - out_.completion_size;
    }
    const bool lacks_reply = messages_.empty() || messages_.back().role != Role::kAssistant;
    // Sides of a holdout never move, so its hash leaves out what a later release began to read.
    const bool hashes_chosen = !record.messages.is_given() && !record.completion.is_given();
    if (hashes_chosen) add_chosen(record.chosen);
    for (size_t i = 0; i < std::min(prompt_size, messages_.size()); ++i) messages_[i].is_trained = false;
    if (record.system.is_true()) add_system(record.system);
    if (options.hashed != Hashed::kNothing) {
      out_.hash = hash(options.hashed);
      out_.prompt_hash = hash(Hashed::kPrompt);
    }

    if (lacks_reply && !hashes_chosen) add_chosen(record.chosen);
    if (!record.messages.is_given() && record.history.is_true()) add_history(record.history);
    if (!options.system.empty()) add_system(heap_.text(options.system));
    out_.is_rejected = record.label.kind == Kind::kBool && !record.label.is_true();
    read_tools(record);
    if (record.variables.is_true()) {
      out_.variables = parsed(record.variables, "chat_template_kwargs");
      if (!out_.variables.is_dict())
        throw DataError("chat_template_kwargs must be an object, or the JSON of one");
    }
  }

 private:
  // Tables often hold nested values as JSON in a string.
  Value parsed(Value value, const std::string& name) {
    if (!value.is_text()) return value;
    const std::string_view json = bytes_of(*value.text);
    try {
      return from_json(heap_, json, out_.lone_surrogates);
    } catch (const DataError&) {
      throw DataError(name + " must be a list or an object, or the JSON of one, not the text '" +
                      std::string(json.substr(0, utf8::skip_characters(json, 0, 40))) + "'");
    }
  }

  Value as_list(Value value) { return value.is_indexed() ? value : heap_.tuple({value}, Kind::kList); }

  Value new_message(std::string_view role, Value content) {
    const Value fields = heap_.dict();
    put(heap_, fields, "role", heap_.text(role));
    put(heap_, fields, "content", content);
    return fields;
  }

  void add_turns(Value value, std::string_view role, std::string_view name) {
    if (value.is_indexed() || value.is_dict()) return add_messages(as_list(value), name);
    if (value.is_given()) messages_.push_back(read_message(new_message(role, value), {name}));
  }

  void add_messages(Value list, std::string_view name) {
    if (!list.is_indexed())
      throw DataError(std::string(name) + " must be a list such as [" + std::string(kExample) + "]");
    for (size_t i = 0; i < list.list->size; ++i)
      messages_.push_back(read_message((*list.list)[i], {name, i + 1}));
  }

  // A preference record's better reply, which some data sets give with the prompt before it.
  void add_chosen(Value chosen) {
    const auto known = static_cast<ptrdiff_t>(messages_.size());
    add_turns(chosen, "assistant", "`chosen`");
    const auto first = messages_.begin() + known;
    if (first == messages_.end() || first->role == Role::kAssistant) return;
    const bool keeps_system = known > 0 && messages_[0].role == Role::kSystem && first->role != Role::kSystem;
    messages_.erase(messages_.begin() + keeps_system, first);
  }

  void add_system(Value content) {
    if (messages_.empty() || messages_[0].role == Role::kSystem) return;
    messages_.insert(messages_.begin(), read_message(new_message("system", content), {"the system field"}));
  }

  // Earlier turns, as messages or as pairs of a question and its answer. They are part of the prompt.
  void add_history(Value history) {
    const auto known = static_cast<ptrdiff_t>(messages_.size());
    const ptrdiff_t place = known > 0 && messages_[0].role == Role::kSystem;
    for (const Value item : *as_list(parsed(history, "the history")).list) {
      const bool is_pair = item.is_indexed() && item.list->size == 2;
      if (is_pair) add_turns((*item.list)[0], "user", "the history");
      add_turns(is_pair ? (*item.list)[1] : as_list(item), "assistant", "the history");
    }
    std::for_each(messages_.begin() + known, messages_.end(),
                  [](Message& message) { message.is_trained = false; });
    std::rotate(messages_.begin() + place, messages_.begin() + known, messages_.end());
  }

  [[noreturn]] void reject_keys(Value fields, Place place, const std::string& lack) {
    const auto keys = items_of(heap_, fields);
    const Value shown = to_text(heap_, heap_.list(keys.first(std::min<size_t>(keys.size(), 12))));
    throw DataError(place.name() + " has no " + lack + " (its keys are " + std::string(heap_.view(shown)) +
                    ")");
  }

  Message read_message(Value fields, Place place) {
    if (!fields.is_dict())
      throw DataError(place.name() + " must be an object such as " + std::string(kExample));
    const Value calls = member(fields, "tool_calls");
    remove_null_members(fields);
    const Value role = renamed(fields, "role", "from"), content = renamed(fields, "content", "value");
    if (!role.is_text()) reject_keys(fields, place, R"("role" or "from" that is a string)");

    Message message{fields, role_of(bytes_of(*role.text))};
    if (bytes_of(*role.text) == "function_call") {
      message.role = Role::kAssistant;
      erase(fields, "content");
      add_function_calls(fields, content, place);
    } else if (content.is_number() || content.kind == Kind::kHugeInt) {
      put(heap_, fields, "content", to_json(heap_, content));
    } else if (content.is_dict() && message.role != Role::kTool && bytes_of(*role.text) != "function") {
      throw DataError("the content of " + place.name() +
                      " is an object: it must be text, or a list of parts");
    }
    if (message.role != Role::kOther)
      *role.text = *heap_.text(kRoleNames[static_cast<size_t>(message.role)]).text;
    // No program writes this key for a user, but a table does.
    out_.is_from_table |= calls.kind == Kind::kNone && message.role == Role::kUser;
    message.is_trained = message.role == Role::kAssistant;
    if (fields.dict->size > 2 || !content.is_defined()) read_rarer_keys(message, place);
    return message;
  }

  Value renamed(Value fields, std::string_view key, std::string_view sharegpt_key) {
    Value value = member(fields, key);
    if (value.is_defined()) return value;
    value = member(fields, sharegpt_key);
    if (value.is_defined()) {
      erase(fields, sharegpt_key);
      put(heap_, fields, key, value);
    }
    return value;
  }

  void read_rarer_keys(Message& message, Place place) {
    const Value fields = message.fields;
    if (const Value older = member(fields, "function_call");
        older.is_true() && !member(fields, "tool_calls").is_true()) {
      add_function_calls(fields, older, place);
    }
    Value calls = member(fields, "tool_calls");
    if (calls.is_true()) calls = parsed(calls, "the calls in " + place.name());
    calls.is_true() ? put(heap_, fields, "tool_calls", as_list(calls)) : erase(fields, "tool_calls");

    Value reasoning;
    for (const std::string_view key : {"reasoning_content", "thinking", "reasoning"}) {
      if (!reasoning.is_defined()) reasoning = member(fields, key);
    }
    if (reasoning.is_defined()) {
      if (!member(fields, "thinking").is_defined()) {
        put(heap_, fields, "thinking", reasoning);
        std::rotate(fields.dict->begin(), fields.dict->end() - 1, fields.dict->end());
      }
      put(heap_, fields, "reasoning_content", reasoning);
    } else if (!member(fields, "content").is_defined() && !calls.is_true()) {
      reject_keys(fields, place, R"("content" or "value")");
    }

    // Each trainer has its own key for leaving a reply out of the loss.
    for (const std::string_view key :
         {"weight", "train", "training", "loss", "loss_mask", "step_loss_mask"}) {
      const Value flag = member(fields, key);
      if (!flag.is_number() || message.role != Role::kAssistant) continue;
      message.is_trained &= flag.is_true();
      out_.has_partial_weight |= flag.is_true() && flag.number() != 1;
    }
    if (const Value flag = member(fields, "masked"); flag.is_whole() && flag.is_true())
      message.is_trained = false;
  }

  void add_function_calls(Value fields, Value given, Place place) {
    const Value calls = heap_.list();
    for (const Value call : *as_list(parsed(given, "the calls in " + place.name())).list) {
      if (!member(call, "name").is_defined()) {
        throw DataError(place.name() +
                        R"( is a function_call, so it must hold {"name": ..., "arguments": ...})");
      }
      heap_.push(*calls.list, as_function(heap_, call));
    }
    erase(fields, "function_call");
    put(heap_, fields, "tool_calls", calls);
  }

  void read_tools(const ChatRecord& record) {
    const Value given = record.tools.is_true() ? record.tools : record.functions;
    const Value tools = given.is_true() ? parsed(given, "the tools") : Value::none();
    out_.tools = tools.is_true() ? tools : Value::none();
    if (!tools.is_true()) return;
    if (!tools.is_indexed()) throw DataError("the tools must be a list of JSON schemas");
    for (Value& tool : *tools.list) {
      tool = parsed(tool, "a tool");
      if (!tool.is_dict()) throw DataError("the tools must be a list of JSON schemas");
      if (!record.tools.is_true() && !member(tool, "function").is_dict()) tool = as_function(heap_, tool);
    }
  }

  uint64_t hash(Hashed what) {
    const Value pairs = heap_.list();
    for (const Message& message : messages_) {
      const Value content = member(message.fields, "content");
      const Value said = content.is_defined() ? content : Value::none();
      if (what == Hashed::kPrompt && message.role == Role::kUser) return hash_prompt(said);
      heap_.push(*pairs.list, heap_.tuple({member(message.fields, "role"), said}));
    }
    return hash_bytes(heap_.view(to_json(heap_, pairs, {.ensure_ascii = true, .sort_keys = true})));
  }

  uint64_t hash_prompt(Value content) {
    const Heap::Mark mark = heap_.begin();
    for (const Value part : *as_list(content).list)
      write_value(heap_, part.is_dict() ? member(part, "text") : part);
    return hash_bytes(heap_.view(heap_.take(mark)));
  }

  Heap& heap_;
  Conversation& out_;
  std::vector<Message>& messages_;
};

}  // namespace

void read_conversation(const ChatRecord& record, const ReadingOptions& options, Heap& heap,
                       Conversation& out) {
  std::vector<Message> room = std::move(out.messages);
  room.clear();
  out = {};
  out.messages = std::move(room);
  Reader(heap, out).read(record, options);
}

void put(Heap& heap, Value dict, std::string_view key, Value value) {
  set_item(heap, dict, heap.text(key), value);
}

void erase(Value dict, std::string_view key) {
  const auto is_it = [key](const Entry& entry) { return bytes_of(*entry.key.text) == key; };
  dict.dict->size =
      static_cast<uint32_t>(std::remove_if(dict.dict->begin(), dict.dict->end(), is_it) - dict.dict->begin());
}

void remove_null_members(Value dict) {
  const auto is_null = [](const Entry& entry) { return entry.value.kind == Kind::kNone; };
  dict.dict->size = static_cast<uint32_t>(std::remove_if(dict.dict->begin(), dict.dict->end(), is_null) -
                                          dict.dict->begin());
}

Role role_of(std::string_view name) {
  const auto is_same = [](char given, char lower) { return (given | 0x20) == lower; };
  for (const auto& [spelling, role] : kRoles) {
    if (std::ranges::equal(name, spelling, is_same)) return role;
  }
  return Role::kOther;
}

std::string_view role_name(const Message& message) { return bytes_of(*member(message.fields, "role").text); }

Value function_of(Value item) {
  const Value inner = member(item, "function");
  return inner.is_dict() ? inner : item;
}

Value as_function(Heap& heap, Value function) {
  const Value item = heap.dict();
  if (const Value id = member(function, "id"); id.is_defined()) put(heap, item, "id", id);
  put(heap, item, "type", heap.text("function"));
  put(heap, item, "function", function);
  return item;
}

}  // namespace tokenloom::chat
