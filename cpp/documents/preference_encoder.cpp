#include "documents/preference_encoder.hpp"

#include <algorithm>
#include <cmath>

#include "base/hash.hpp"
#include "chat/jinja/operators.hpp"
#include "documents/conversation_renderer.hpp"
#include "documents/words.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

using jinja::Value;
using Status = RecordOutcome::Status;

enum Field : uint8_t { kPrompt, kChosen, kRejected, kLabel, kSystem, kTools, kVariables };

// A record has three texts, in the order of its fields: the prompt, and the prompt with each answer.
constexpr size_t kTexts = 3;
constexpr std::string_view kAnswer = "text or a list of messages";

// The prompt that two whole texts imply: what they start with, but for a space before the first difference.
// Where one text begins the other, its last character is left as its answer.
size_t implied_prompt_bytes(std::string_view chosen, std::string_view rejected) {
  auto shared = static_cast<size_t>(std::ranges::mismatch(chosen, rejected).in1 - chosen.begin());
  const bool differs = shared < std::min(chosen.size(), rejected.size());
  if (!differs && shared > 0) --shared;
  while (shared > 0 && utf8::is_continuation(chosen[shared])) --shared;
  return differs && shared > 0 && chosen[shared - 1] == ' ' ? shared - 1 : shared;
}

std::span<const Value> messages_of(Value list) { return {list.list->begin(), list.list->end()}; }

bool starts_with_question(Value messages) {
  if (!messages.is_indexed() || messages.list->size < 2) return false;
  return std::ranges::any_of(std::array{"role", "from"}, [first = (*messages.list)[0]](const char* key) {
    const Value role = member(first, key);
    return role.is_text() && chat::role_of(bytes_of(*role.text)) <= chat::Role::kUser;
  });
}

// One call's work: makes each record's texts, and then tokenizes them all.
class Batch : ConversationRenderer {
 public:
  Batch(const PreferenceOptions& options, std::span<const RawRecord> records)
      : ConversationRenderer(options.chat),
        preference_(options),
        fields_(records, options_.fields),
        words_(kTexts * records.size()),
        rendered_(kTexts * records.size()),
        is_conversation_(records.size()) {
    result_.outcomes.resize(records.size());
    for (; record_ < records.size(); ++record_) {
      try {
        fields_.read(record_);
        start(records[record_]);
        add_record(result_.outcomes[record_]);
      } catch (const DataError& error) {
        result_.mark_bad(record_, error.what());
      }
    }
  }

  EncodedRecords finish(const Tokenizer& tokenizer, const Markers& markers) && {
    std::vector<std::string_view> words;
    std::vector<TemplatedText> rendered;
    for (size_t text = 0; text < words_.size(); ++text) {
      if (result_.outcomes[text / kTexts].status != Status::kDocument) continue;
      if (is_conversation_[text / kTexts]) {
        rendered.push_back({rendered_[text].text, rendered_[text].verbatim});
      } else {
        words.emplace_back(words_[text]);
      }
    }
    std::array<EncodedTexts, 2> encoded;
    if (!words.empty()) tokenizer.encode(words, options_.special_text, encoded[0]);
    if (!rendered.empty()) tokenizer.encode_templated(rendered, markers.ids(), encoded[1]);
    std::array<size_t, 2> taken = {};
    for (record_ = 0; record_ < result_.outcomes.size(); ++record_) {
      if (const size_t kind = is_conversation_[record_];
          result_.outcomes[record_].status == Status::kDocument)
        add_document(encoded[kind], kTexts * taken[kind]++);
      result_.ids.close_row();
    }
    return std::move(result_);
  }

 private:
  bool is_nested(Field field) const { return fields_[field].type >= FieldValue::Type::kArray; }
  bool has_prompt() const { return !options_.prompt.empty() || !fields_.is_missing(kPrompt); }
  size_t answers() const { return preference_.is_paired ? 2 : 1; }

  void add_record(RecordOutcome& outcome) {
    for (size_t answer = kChosen; answer <= answers(); ++answer) {
      if (fields_.is_missing(answer)) fields_.reject(answer, kAnswer);
    }
    outcome.annotation.label = preference_.is_paired ? read_margin() : read_label();
    outcome.is_pair = preference_.is_paired;
    outcome.lone_surrogates = fields_.lone_surrogates();
    options_.ignored.add_warnings(fields_, warnings_);
    is_conversation_[record_] =
        preference_.as_chat || is_nested(kPrompt) || is_nested(kChosen) || is_nested(kRejected);
    is_conversation_[record_] ? add_conversation(outcome) : add_words(outcome);
    if (outcome.status != Status::kHeldOut) attach_warnings(warnings_, outcome, result_);
  }

  float read_margin() const {
    if (fields_.is_missing(kLabel) || fields_[kLabel].bytes.empty()) return Annotation().label;
    const auto margin = static_cast<float>(fields_.number(kLabel));
    if (!std::isfinite(margin)) fields_.reject(kLabel, "a finite number");
    return margin;
  }

  // CSV has only text, so a truth value may be spelled in a string.
  float read_label() const {
    const std::string_view label = fields_.has(kLabel) ? fields_[kLabel].bytes : "";
    const auto is_among = [label](std::array<std::string_view, 5> spellings) {
      return std::ranges::find(spellings, label) != spellings.end();
    };
    if (is_among({"true", "True", "TRUE", "1", "1.0"})) return 1;
    if (is_among({"false", "False", "FALSE", "0", "0.0"})) return 0;
    fields_.reject(kLabel, "true or false, or 1 or 0");
  }

  bool leaves_out(RecordOutcome& outcome) const {
    if (options_.holdout.keeps(options_.holds_out_by_prompt ? outcome.prompt_hash : outcome.text_hash))
      return false;
    outcome.status = Status::kHeldOut;
    return true;
  }

  void add_words(RecordOutcome& outcome) {
    const std::span<std::string> texts = std::span(words_).subspan(kTexts * record_, 1 + answers());
    std::string& prompt = texts[kPrompt];
    if (has_prompt() || !preference_.is_paired)
      prompt = options_.prompt.empty() ? fields_.text(kPrompt) : options_.prompt.fill(fields_);
    for (size_t answer = kChosen; answer < texts.size(); ++answer) {
      std::string_view text = fields_.text(answer);
      if (text.ends_with(preference_.eos_text)) text.remove_suffix(preference_.eos_text.size());
      texts[answer].reserve(prompt.size() + text.size());
      texts[answer].append(prompt).append(text);
      outcome.text_bytes += texts[answer].size();
      if (options_.holdout.active()) outcome.text_hash = hash_bytes(texts[answer], outcome.text_hash);
    }
    if (!has_prompt()) {
      const std::string_view chosen = fields_.text(kChosen);
      prompt = texts[kChosen].substr(0, implied_prompt_bytes(chosen, fields_.text(kRejected)));
    }
    if (options_.holdout.active()) outcome.prompt_hash = hash_bytes(prompt);
    if (!leaves_out(outcome) && outcome.text_bytes == 0) outcome.status = Status::kEmpty;
    preference_.ignored_beside_text.add_warnings(fields_, warnings_);
  }

  // A table gives each column's messages the keys that any of them has, so its columns may differ in nulls.
  Value without_nulls(Value message) {
    if (!message.is_dict()) return message;
    const Value copy = copy_of_dict(heap_, message);
    chat::remove_null_members(copy);
    return copy;
  }

  // How many messages two lists start with alike, short of the last of `answer`.
  size_t shared_messages(Value prompt, Value answer) {
    const auto is_same = [this](Value first, Value second) {
      return equal(heap_, without_nulls(first), without_nulls(second));
    };
    const std::span<const Value> whole = messages_of(answer);
    const auto differing = std::ranges::mismatch(whole.first(whole.size() - 1), messages_of(prompt), is_same);
    return static_cast<size_t>(differing.in1 - whole.begin());
  }

  // Some data sets repeat the prompt in each answer, whether or not they have a field for it.
  void separate_prompt(chat::ChatRecord& record) {
    const Value chosen = record.completion;
    const Value rejected = preference_.is_paired ? record.rejected : chosen;
    if (!chosen.is_indexed() || !rejected.is_indexed()) {
      if (!has_prompt()) fields_.reject(kPrompt, kAnswer);
      return;
    }
    size_t shared = std::min(shared_messages(chosen, rejected), shared_messages(rejected, chosen));
    if (record.prompt.is_indexed() && record.prompt.is_true()) {
      if (std::min(shared, shared_messages(record.prompt, chosen)) < record.prompt.list->size) return;
      shared = record.prompt.list->size;
    } else if (record.prompt.is_true() && !starts_with_question(chosen)) {
      return;
    }
    record.prompt = heap_.list(messages_of(chosen).first(shared));
    record.completion = heap_.list(messages_of(chosen).subspan(shared));
    if (preference_.is_paired) record.rejected = heap_.list(messages_of(rejected).subspan(shared));
  }

  void read_conversation() {
    if (!options_.usual_template) {
      throw DataError(
          "the record holds messages, and the tokenizer has no chat template: use the tokenizer of the "
          "instruction-tuned model, or give the template a `chat_template`");
    }
    chat::ChatRecord record;
    if (has_prompt())
      record.prompt =
          options_.prompt.empty() ? value_of(fields_, kPrompt) : heap_.copy(options_.prompt.fill(fields_));
    record.completion = value_of(fields_, kChosen);
    record.rejected = value_of(fields_, kRejected);
    record.system = value_of(fields_, kSystem);
    record.tools = value_of(fields_, kTools);
    record.variables = value_of(fields_, kVariables);
    for (const auto& [field, answer] :
         {std::pair(kChosen, record.completion), {kRejected, record.rejected}}) {
      if (answer.is_indexed() && !answer.is_true()) fields_.reject(field, "text or at least one message");
    }
    separate_prompt(record);
    read(record);
  }

  void add_conversation(RecordOutcome& outcome) {
    read_conversation();
    outcome.text_hash = conversation_.hash;
    outcome.prompt_hash = conversation_.prompt_hash;
    if (leaves_out(outcome)) return;
    prepare();
    outcome.lone_surrogates += conversation_.lone_surrogates;

    std::vector<chat::Message>& messages = conversation_.messages;
    const size_t chosen_end = messages.size() - conversation_.rejected_size;
    const size_t prompt_size = chosen_end - conversation_.completion_size;
    const std::span<RenderedText> texts = std::span(rendered_).subspan(kTexts * record_, kTexts);
    if (prompt_size > 0) render(prompt_size, true, texts[kPrompt]);
    note_omissions(render(chosen_end, false, texts[kChosen]), 0, outcome);
    if (preference_.is_paired) {
      const auto first = messages.begin();
      messages.erase(first + static_cast<ptrdiff_t>(prompt_size), first + static_cast<ptrdiff_t>(chosen_end));
      label_origins(conversation_, origins_);
      note_omissions(render(messages.size(), false, texts[kRejected]), prompt_size, outcome);
    }
    outcome.text_bytes = texts[kChosen].text.size() + texts[kRejected].text.size();
  }

  // The current record's texts are the rows of `encoded` from `first`.
  void add_document(const EncodedTexts& encoded, size_t first) {
    RecordOutcome& outcome = result_.outcomes[record_];
    const bool is_text = !is_conversation_[record_];
    const bool has_bos = is_text && preference_.bos;
    size_t prompt = SIZE_MAX;
    for (size_t answer = kChosen; answer <= answers(); ++answer)
      prompt = std::min(prompt, has_bos + shared_ids(encoded.ids[first], encoded.ids[first + answer]));

    Buffer<TokenId>& ids = result_.ids.values;
    for (size_t answer = kChosen; answer <= answers(); ++answer) {
      const size_t begin = ids.size();
      outcome.annotation.second =
          static_cast<uint32_t>(outcome.is_pair ? begin - result_.ids.offsets.back() : prompt);
      outcome.has_special_text |= encoded.has_special_text[first + answer] != 0;
      if (has_bos) ids.push_back(*preference_.bos);
      ids.append(encoded.ids[first + answer]);
      if (is_text && preference_.eos) ids.push_back(*preference_.eos);
      result_.loss.resize(ids.size());
      std::fill(std::fill_n(result_.loss.begin() + begin, prompt, 0), result_.loss.end(), 1);
    }
    if (ids.size() == result_.ids.offsets.back()) outcome.status = Status::kEmpty;
  }

  const PreferenceOptions& preference_;
  RecordFields fields_;
  std::vector<std::string> words_;  // kTexts for each record, in this or the next.
  std::vector<RenderedText> rendered_;
  std::vector<uint8_t> is_conversation_;
  size_t record_ = 0;
  EncodedRecords result_;
};

class PreferenceEncoder final : public RecordEncoder {
 public:
  PreferenceEncoder(std::shared_ptr<const Tokenizer> tokenizer, PreferenceOptions options)
      : tokenizer_(std::move(tokenizer)), options_(std::move(options)), markers_(options_.chat.markers) {
    ChatOptions& chat = options_.chat;
    chat.prompt.add_fields(chat.fields);
    chat.ignored.add_fields(chat.fields);
    options_.ignored_beside_text.add_fields(chat.fields);
  }

  EncodedRecords encode(std::span<const RawRecord> records,
                        std::span<const uint64_t> /*keys*/) const override {
    return Batch(options_, records).finish(*tokenizer_, markers_);
  }

 private:
  const std::shared_ptr<const Tokenizer> tokenizer_;
  PreferenceOptions options_;
  const Markers markers_;
};

}  // namespace

std::shared_ptr<const RecordEncoder> preference_encoder(std::shared_ptr<const Tokenizer> tokenizer,
                                                        PreferenceOptions options) {
  return std::make_shared<PreferenceEncoder>(std::move(tokenizer), std::move(options));
}

}  // namespace tokenloom
