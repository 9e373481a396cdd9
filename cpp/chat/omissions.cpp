#include "chat/omissions.hpp"

#include <algorithm>

#include "chat/jinja/builtins.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom::chat {
namespace {

// How much a text says, apart from the white space and the tags such as <think> that templates rewrite.
size_t count_words(std::string_view text) {
  constexpr size_t kLongestTag = 32;
  size_t count = 0;
  for (size_t at = 0; at < text.size(); at += utf8::char_size(text[at])) {
    if (text[at] == '<' || text[at] == '[') {
      const size_t end = text.substr(at, kLongestTag).find_first_of(">] \n");
      if (end != text.npos && (text[at + end] == '>' || text[at + end] == ']')) {
        at += end;
        continue;
      }
    }
    count += jinja::space_size(text, at) == 0;
  }
  return count;
}

// For each message, its content and then its reasoning.
size_t place_of(jinja::Origin origin) { return 2 * index_of(origin) + (part_of(origin) == Part::kReasoning); }

struct Tally {
  size_t given = 0;
  size_t shown = 0;

  bool is_short() const { return shown < given; }
};

// Measures the texts of the tallies that `is_wanted` picks.
template <typename IsWanted, typename Measure>
std::vector<Tally> tally(const Rendering& rendering, const IsWanted& is_wanted, const Measure& measure) {
  std::vector<Tally> tallies(2 * rendering.message_count);
  for (const auto& [origin, text] : rendering.origins.words) {
    if (place_of(origin) < tallies.size() && is_wanted(place_of(origin)))
      tallies[place_of(origin)].given += measure(text);
  }
  size_t end = 0;
  for (const jinja::Stretch stretch : rendering.stretches) {
    const size_t begin = std::exchange(end, stretch.end);
    const Part part = part_of(stretch.origin);
    if ((part == Part::kContent || part == Part::kReasoning) && is_wanted(place_of(stretch.origin))) {
      tallies[place_of(stretch.origin)].shown += measure(rendering.text.substr(begin, end - begin));
    }
  }
  return tallies;
}

void find_omitted_words(const Rendering& rendering, std::vector<Omission>& out) {
  const auto bytes =
      tally(rendering, [](size_t) { return true; }, [](std::string_view text) { return text.size(); });
  if (std::ranges::none_of(bytes, &Tally::is_short)) return;
  const auto words = tally(rendering, [&](size_t place) { return bytes[place].is_short(); }, count_words);
  for (size_t place = 0; place < words.size(); ++place) {
    if (!words[place].is_short()) continue;
    using enum Omission::Kind;
    // What templates cut out of a reply is the reasoning that it starts with.
    const bool is_reply = rendering.conversation.messages[place / 2].role == Role::kAssistant;
    const Omission::Kind of_content = bytes[place].shown == 0 ? kMessage
                                      : is_reply              ? kReasoning
                                                              : kPartOfMessage;
    out.push_back({place % 2 == 1 ? kReasoning : of_content, place / 2});
  }
}

}  // namespace

void find_omissions(const Rendering& rendering, std::vector<Omission>& out) {
  out.clear();
  find_omitted_words(rendering, out);
  const std::vector<Origins::Call>& calls = rendering.origins.calls;
  const Value tools = rendering.conversation.tools;
  std::vector<bool> has_name(calls.size()), has_arguments(calls.size()),
      has_tool(tools.is_given() ? tools.list->size : 0);
  if (calls.empty() && has_tool.empty()) return;
  for (const jinja::Stretch stretch : rendering.stretches) {
    const Part part = part_of(stretch.origin);
    if (part == Part::kCallName) has_name[index_of(stretch.origin)] = true;
    if (part == Part::kCallArguments) has_arguments[index_of(stretch.origin)] = true;
    if (part == Part::kTool) has_tool[index_of(stretch.origin)] = true;
  }
  for (size_t call = 0; call < calls.size() && calls[call].message < rendering.message_count; ++call) {
    if (!(calls[call].has_arguments ? has_arguments : has_name)[call])
      out.push_back({Omission::Kind::kCall, calls[call].message});
  }
  for (size_t tool = 0; tool < has_tool.size(); ++tool) {
    if (!has_tool[tool]) out.push_back({Omission::Kind::kTool, tool});
  }
}

std::string warning_for(const Omission& omission, const Conversation& conversation) {
  using enum Omission::Kind;
  if (omission.kind == kReasoning) {
    return "the chat template leaves out the reasoning of a reply, which is counted as reasoning_omitted. If "
           "it keeps only the last reply's, use `turns: each`; else give a `chat_template` that writes it\n";
  }
  std::string what = omission.kind == kCall ? "tool calls" : "tools";
  if (omission.kind == kMessage || omission.kind == kPartOfMessage) {
    const Message& message = conversation.messages[omission.index];
    std::string role(role_name(message));
    role.resize(utf8::skip_characters(role, 0, 40));
    const bool is_known =
        message.role != Role::kOther || role == "developer" || role == "function" || role == "ipython";
    if (!is_known && omission.kind == kMessage) {
      throw DataError("the chat template leaves out message " + std::to_string(omission.index + 1) +
                      ", whose role is '" + role + "': use one of system, user, assistant, tool");
    }
    what = is_known ? role + " messages" : "messages";
  }
  return "the chat template leaves out the " + what +
         " of a conversation, or some of them, so the model does not see them: give a `chat_template` that "
         "writes them, or remove such records\n";
}

}  // namespace tokenloom::chat
