#include "documents/chat_encoder.hpp"

#include <algorithm>

#include "documents/conversation_renderer.hpp"
#include "tokenloom/json.hpp"

namespace tokenloom {
namespace {

using chat::Omission;
using chat::Role;
using Status = RecordOutcome::Status;
using Loss = ChatOptions::Loss;

enum Field : uint8_t {
  kMessages,
  kPrompt,
  kCompletion,
  kSystem,
  kTools,
  kVariables,
  kLabel,
  kChosen,
  kHistory,
  kFunctions
};

constexpr std::string_view kPartialWeight =
    "a reply's weight is neither 0 nor 1, and counts as 1, since labels hold no weights\n";
constexpr std::string_view kNoStop =
    "the chat template writes no stop token after a reply, so the model cannot learn to stop: end each reply "
    "with {{ eos_token }} in the template\n";

}  // namespace

// One call's work: renders each record, and then tokenizes them all.
class ChatEncoder::Batch : ConversationRenderer {
 public:
  Batch(const ChatEncoder& encoder, std::span<const RawRecord> records, bool traces = false)
      : ConversationRenderer(encoder.options_),
        encoder_(encoder),
        traces_(traces),
        fields_(records, options_.fields) {
    texts_.reserve(records.size());
    for (size_t record = 0; record < records.size(); ++record) {
      const size_t first = texts_.size();
      try {
        fields_.read(record);
        start(records[record]);
        add_record();
        for (RecordOutcome& outcome : std::span(result_.outcomes).subspan(first)) {
          outcome.text_hash = conversation_.hash;
          outcome.prompt_hash = conversation_.prompt_hash;
        }
      } catch (const DataError& error) {
        texts_.resize(first);
        result_.outcomes.resize(first);
        add_row(Status::kBad);
        result_.mark_bad(first, error.what());
      }
    }
  }

  EncodedRecords finish() {
    EncodedTexts encoded = encode_rendered(*encoder_.tokenizer_, texts_, encoder_.markers_);
    result_.ids = std::move(encoded.ids);
    result_.loss.resize(result_.ids.values.size());
    std::ranges::fill(result_.loss, 0);
    for (size_t row = 0; row < texts_.size(); ++row) {
      RecordOutcome& outcome = result_.outcomes[row];
      outcome.has_special_text = encoded.has_special_text[row] != 0;
      if (outcome.status == Status::kDocument && result_.ids[row].empty()) outcome.status = Status::kEmpty;
      uint8_t* loss = result_.loss.data() + result_.ids.offsets[row];
      for (const auto& [begin, end] : texts_[row].spans)
        std::fill(loss + begin, loss + std::max(begin, end), 1);
    }
    return std::move(result_);
  }

  Json finish_trace() {
    constexpr const char* kOmitted[] = {"message", "part", "reasoning", "call", "tool"};
    const EncodedRecords encoded = finish();
    Json::Array documents;
    for (size_t row = 0; row < texts_.size() && documents.size() < traced_.size(); ++row) {
      if (encoded.outcomes[row].status != Status::kDocument) continue;
      const Trace& trace = traced_[documents.size()];
      Json::Array stretches, omitted;
      for (size_t i = 0; i < std::min(trace.messages.size(), texts_[row].spans.size()); ++i) {
        const ByteRange tokens = texts_[row].spans[i];
        stretches.emplace_back(
            Json::Array{trace.messages[i].first, trace.messages[i].second, tokens.begin, tokens.end});
      }
      for (const auto& [kind, index] : trace.omissions)
        omitted.emplace_back(Json::Array{kOmitted[static_cast<size_t>(kind)], index});
      documents.emplace_back(
          Json::Object{{"length", encoded.ids[row].size()}, {"stretches", stretches}, {"omitted", omitted}});
    }
    return documents;
  }

 private:
  struct Trace {
    std::vector<std::pair<size_t, std::string>> messages;  // The index and role for each span.
    std::vector<Omission> omissions;
  };

  RecordOutcome& add_row(Status status) {
    texts_.emplace_back();
    result_.outcomes.emplace_back().status = status;
    return result_.outcomes.back();
  }

  void read_conversation() {
    const auto value = [&](Field field) { return value_of(fields_, field); };
    chat::ChatRecord record{value(kMessages),
                            {},
                            {},
                            value(kSystem),
                            value(kTools),
                            value(kVariables),
                            value(kLabel),
                            value(kChosen),
                            {},
                            value(kFunctions)};
    if (!record.messages.is_given()) {
      record.prompt = options_.prompt.empty() ? value(kPrompt) : heap_.copy(options_.prompt.fill(fields_));
      record.completion =
          options_.completion.empty() ? value(kCompletion) : heap_.copy(options_.completion.fill(fields_));
      record.history = value(kHistory);
      if (!record.prompt.is_given() && !record.chosen.is_indexed()) {
        options_.fields[kMessages].empty() ? fields_.reject(kPrompt, "text or a list of messages")
                                           : fields_.reject(kMessages, "a list of messages");
      }
      if (!record.completion.is_given() && !record.chosen.is_given() && !options_.prompts_only) {
        fields_.reject(kCompletion, "text or a list of messages");
      }
      options_.ignored.add_warnings(fields_, warnings_);
    }
    read(record);
    conversation_.lone_surrogates += fields_.lone_surrogates();
  }

  void add_record() {
    read_conversation();
    std::vector<chat::Message>& messages = conversation_.messages;
    if (options_.holdout.active() &&
        !options_.holdout.keeps(options_.holds_out_by_prompt ? conversation_.prompt_hash
                                                             : conversation_.hash))
      return void(add_row(Status::kHeldOut));
    if (messages.empty()) return void(add_row(Status::kEmpty));
    if (conversation_.is_rejected && !options_.prompts_only) {
      return attach_warnings(std::string(kRejectedWarning), add_row(Status::kEmpty), result_);
    }
    prepare();
    if (conversation_.has_partial_weight) warnings_ += kPartialWeight;

    bool is_last_reply = true;
    for (auto message = messages.rbegin(); message != messages.rend(); ++message) {
      message->is_trained &= is_last_reply || options_.loss != Loss::kLast;
      is_last_reply &= message->role != Role::kAssistant;
    }
    const size_t first_row = texts_.size();
    add_documents();
    for (size_t row = first_row; row + 1 < texts_.size(); ++row) result_.outcomes[row].continues = true;
    result_.outcomes[first_row].lone_surrogates = conversation_.lone_surrogates;
    attach_warnings(warnings_, result_.outcomes[first_row], result_);
  }

  void add_documents() {
    const std::vector<chat::Message>& messages = conversation_.messages;
    size_t done = 0;
    for (size_t reply = 0; options_.splits_turns && reply < messages.size(); ++reply) {
      if (!messages[reply].is_trained) continue;
      add_document(options_.prompts_only ? reply : reply + 1, done);
      done = reply + 1;
    }
    if (done > 0) return;
    size_t count = messages.size();
    while (options_.prompts_only && count > 0 && messages[count - 1].role == Role::kAssistant) --count;
    add_document(count, 0);
  }

  // Of the first `count` messages. Those before `first_new` were in the document before.
  void add_document(size_t count, size_t first_new) {
    RecordOutcome& outcome = add_row(count > 0 ? Status::kDocument : Status::kEmpty);
    if (count == 0) return;
    RenderedText& text = texts_.back();
    const chat::Rendering rendering = render(count, options_.prompts_only, text);
    outcome.unlabelled = options_.prompts_only;
    if (!options_.prompts_only) mark_trained(rendering, first_new, text);
    outcome.text_bytes = text.text.size();
    note_omissions(rendering, first_new, outcome);
    if (traces_) keep_trace(rendering, text);
  }

  // Asks for the tokens of every message, in place of those that are trained on.
  void keep_trace(const chat::Rendering& rendering, RenderedText& text) {
    if (options_.prompts_only) find_turns(rendering, template_->marks, encoder_.markers_.finder(), turns_);
    Trace& trace = traced_.emplace_back(Trace{{}, omissions_});
    text.spans.clear();
    for (const chat::Turn& stretch : find_messages(rendering, turns_)) {
      if (!text.spans.empty() && stretch.begin < text.spans.back().end) continue;
      text.spans.push_back({stretch.begin, stretch.end});
      trace.messages.emplace_back(stretch.message, role_name(conversation_.messages[stretch.message]));
    }
  }

  void mark_trained(const chat::Rendering& rendering, size_t first_new, RenderedText& text) {
    const auto is_trained = [&](const chat::Turn& turn) {
      return turn.message >= first_new && conversation_.messages[turn.message].is_trained;
    };
    find_turns(rendering, template_->marks, encoder_.markers_.finder(), turns_);
    if (!turns_.empty() && !turns_.back().is_closed && turns_.back().end == text.text.size() &&
        is_trained(turns_.back())) {
      text.text += template_->added_stop;
      turns_.back().end = text.text.size();
      turns_.back().is_closed = !template_->added_stop.empty();
      if (!turns_.back().is_closed) warnings_ += kNoStop;
    }
    if (options_.loss == Loss::kAll) return text.spans.push_back({0, text.text.size()});
    if (template_->has_generation_tags) turns_ = generation_blocks(rendering, turns_);
    text.spans.reserve(turns_.size());
    for (const chat::Turn& turn : turns_) {
      if (is_trained(turn) && turn.begin < turn.end) text.spans.push_back({turn.begin, turn.end});
    }
  }

  const ChatEncoder& encoder_;
  const bool traces_;
  RecordFields fields_;
  std::vector<RenderedText> texts_;  // One for each outcome.
  std::vector<Trace> traced_;
  EncodedRecords result_;
  std::vector<chat::Turn> turns_;  // Of the current record.
};

ChatEncoder::ChatEncoder(std::shared_ptr<const Tokenizer> tokenizer, ChatOptions options)
    : tokenizer_(std::move(tokenizer)), options_(std::move(options)), markers_(options_.markers) {
  options_.prompt.add_fields(options_.fields);
  options_.completion.add_fields(options_.fields);
  options_.ignored.add_fields(options_.fields);
}

EncodedRecords ChatEncoder::encode(std::span<const RawRecord> records,
                                   std::span<const uint64_t> /*keys*/) const {
  return Batch(*this, records).finish();
}

std::string ChatEncoder::trace(std::string_view record) const {
  RawRecord raw;
  raw.bytes = record;
  return Batch(*this, {&raw, 1}, true).finish_trace().dump();
}

}  // namespace tokenloom
