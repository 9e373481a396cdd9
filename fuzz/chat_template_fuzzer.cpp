// Runs compiled chat templates on conversations. An input is a program's JSON, a line feed, and a record.
#include <cstdlib>

#include "chat/chat_template.hpp"
#include "chat/jinja/printing.hpp"
#include "chat/omissions.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

void check_turns(std::span<const chat::Turn> turns, const chat::Rendering& rendering) {
  size_t at = 0;
  for (const chat::Turn& turn : turns) {
    require(at <= turn.begin && turn.begin <= turn.end && turn.end <= rendering.text.size());
    require(rendering.conversation.messages.at(turn.message).role == chat::Role::kAssistant);
    at = turn.end;
  }
}

void check_rendering(std::string_view program, std::string_view json) {
  chat::Spelling spelling;
  spelling.takes_parts.fill(json.size() % 2 == 0);
  spelling.takes_argument_text = json.size() % 3 == 0;
  const chat::TurnMarks marks{"<s>assistant", "<s>", "<r>", "\n", {"</s>"}, "<c>", "\n\n"};
  const chat::ChatTemplate chat_template(std::make_shared<jinja::Program>(std::string(program)), spelling,
                                         marks, {{"<think>", "</think>"}}, "", true);
  jinja::Heap heap({.steps = 20'000, .text_bytes = 1 << 16, .memory_bytes = 4 << 20});
  uint32_t lone_surrogates = 0;
  const jinja::Value fields = from_json(heap, json, lone_surrogates);
  const auto field = [&](std::string_view name) { return member(fields, name); };
  chat::Conversation conversation;
  chat::read_conversation(
      {field("messages"), field("prompt"), field("completion"), field("system"), field("tools"),
       field("variables"), field("label"), field("chosen"), field("history"), field("functions")},
      {"", chat::Hashed::kMessages}, heap, conversation);
  respell(conversation, spelling, heap);
  chat::Origins origins;
  label_origins(conversation, origins);

  const auto fallback = [](const std::string&) { return std::string(R"([["str", [0, "é"]]])"); };
  const chat::Rendering rendering =
      chat_template.render(conversation, origins, conversation.messages.size(), false, heap, fallback);
  size_t at = 0;
  for (const jinja::Stretch stretch : rendering.stretches) {
    require(at <= stretch.end && utf8::is_valid(rendering.text.substr(at, stretch.end - at)));
    at = stretch.end;
  }
  require(at == rendering.text.size());

  std::vector<chat::Turn> turns;
  find_turns(rendering, marks, LiteralFinder({{"<s>", 0}, {"</s>", 1}}), turns);
  check_turns(turns, rendering);
  check_turns(generation_blocks(rendering, turns), rendering);
  std::vector<ByteRange> typed;
  chat_template.find_typed_text(rendering, typed);
  std::vector<chat::Omission> omissions;
  find_omissions(rendering, omissions);
}

}  // namespace
}  // namespace tokenloom

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const size_t cut = text.find('\n');
  if (cut == text.npos || !tokenloom::utf8::is_valid(text)) return -1;
  try {
    tokenloom::check_rendering(text.substr(0, cut), text.substr(cut + 1));
  } catch (const tokenloom::DataError&) {
    return 0;
  }
  return 0;
}
