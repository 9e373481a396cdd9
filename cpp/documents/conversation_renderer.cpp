#include "documents/conversation_renderer.hpp"

#include "chat/jinja/printing.hpp"

namespace tokenloom {
namespace {

using chat::Omission;

uint32_t& count_of(Omission::Kind kind, RecordOutcome& outcome) {
  using enum Omission::Kind;
  if (kind == kReasoning) return outcome.reasoning_omitted;
  if (kind == kCall) return outcome.tool_calls_omitted;
  return kind == kTool ? outcome.tools_omitted : outcome.messages_omitted;
}

}  // namespace

ConversationRenderer::ConversationRenderer(const ChatOptions& options)
    : options_(options),
      reading_{options.system, options.holdout.active() ? chat::Hashed::kMessages : chat::Hashed::kNothing} {}

void ConversationRenderer::start(const RawRecord& record) {
  heap_.reset(jinja::Limits::for_record(record.bytes.size()));
  warnings_.clear();
  lone_surrogates_ = 0;
}

jinja::Value ConversationRenderer::value_of(const RecordFields& fields, size_t field) {
  if (!fields.has(field)) return {};
  const auto& [type, bytes, replaced] = fields[field];
  return type == FieldValue::Type::kString ? heap_.text(bytes) : from_json(heap_, bytes, lone_surrogates_);
}

void ConversationRenderer::read(const chat::ChatRecord& record) {
  chat::read_conversation(record, reading_, heap_, conversation_);
  conversation_.lone_surrogates += lone_surrogates_;
}

void ConversationRenderer::prepare() {
  template_ = (conversation_.tools.is_given() ? options_.tool_template : options_.usual_template).get();
  respell(conversation_, template_->spelling, heap_);
  label_origins(conversation_, origins_);
}

chat::Rendering ConversationRenderer::render(size_t count, bool adds_generation_prompt, RenderedText& text) {
  const chat::Rendering rendering =
      template_->render(conversation_, origins_, count, adds_generation_prompt, heap_, options_.fallback);
  text.text = rendering.text;
  if (options_.special_text == SpecialText::kPlain) {
    text.verbatim.reserve(count + 2);
    template_->find_typed_text(rendering, text.verbatim);
  }
  return rendering;
}

void ConversationRenderer::note_omissions(const chat::Rendering& rendering, size_t first_new,
                                          RecordOutcome& outcome) {
  find_omissions(rendering, omissions_);
  for (const Omission& omission : omissions_) {
    if (omission.kind == Omission::Kind::kTool ? first_new > 0 : omission.index < first_new) continue;
    ++count_of(omission.kind, outcome);
    if (const std::string line = warning_for(omission, conversation_);
        warnings_.find(line) == std::string::npos)
      warnings_ += line;
  }
}

}  // namespace tokenloom
