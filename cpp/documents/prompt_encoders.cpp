#include "documents/prompt_encoders.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "base/hash.hpp"
#include "documents/record_fields.hpp"
#include "documents/words.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

using Status = RecordOutcome::Status;

enum Field : uint8_t { kPrompt, kReply, kInput, kLabel };

// Two texts for each record: empty ones where it is no document.
using TextPairs = std::vector<std::string>;

class PromptEncoder : public RecordEncoder {
 public:
  PromptEncoder(std::shared_ptr<const Tokenizer> tokenizer, PromptOptions options, FieldNames input)
      : tokenizer_(std::move(tokenizer)),
        options_(std::move(options)),
        fields_{options_.prompt, options_.reply, std::move(input), options_.label} {
    options_.prompt_format.add_fields(fields_);
    options_.reply_format.add_fields(fields_);
    options_.ignored.add_fields(fields_);
  }

  EncodedRecords encode(std::span<const RawRecord> records,
                        std::span<const uint64_t> /*keys*/) const override {
    EncodedRecords result;
    result.outcomes.resize(records.size());
    const TextPairs texts = read(records, result);
    const std::vector<std::string_view> views(texts.begin(), texts.end());
    const EncodedTexts encoded = encode_words(*tokenizer_, views, options_.special_text, markers());
    for (size_t i = 0; i < records.size(); ++i) {
      RecordOutcome& outcome = result.outcomes[i];
      if (outcome.status == Status::kDocument) {
        outcome.has_special_text =
            (encoded.has_special_text[2 * i] | encoded.has_special_text[2 * i + 1]) != 0;
        const size_t unlearned = join(encoded.ids[2 * i], encoded.ids[2 * i + 1], result.ids.values);
        const size_t size = result.ids.values.size() - result.ids.offsets.back();
        if (keeps_parts()) {
          outcome.annotation.second = static_cast<uint32_t>(unlearned);
        } else if (!options_.loss_on_prompt) {
          add_loss(unlearned, result);
        }
        if (size == outcome.annotation.second) outcome.status = Status::kEmpty;
      }
      result.ids.close_row();
    }
    return result;
  }

 private:
  // Whether the reply is a second part, in place of a loss mask.
  virtual bool keeps_parts() const { return false; }
  virtual std::vector<TokenId> markers() const = 0;
  // The text that is tokenized besides the prompt.
  virtual std::string second_text(std::string_view prompt, std::string_view reply) const = 0;
  // Appends the document, and returns how many of its ids come before the reply.
  virtual size_t join(std::span<const TokenId> prompt, std::span<const TokenId> second,
                      Buffer<TokenId>& out) const = 0;

  TextPairs read(std::span<const RawRecord> records, EncodedRecords& result) const {
    TextPairs texts(2 * records.size());
    RecordFields fields(records, fields_);
    for (size_t i = 0; i < records.size(); ++i) {
      std::string prompt;
      std::string reply;
      try {
        fields.read(i);
        prompt = options_.prompt_format.empty() ? std::string(fields.text(kPrompt))
                                                : options_.prompt_format.fill(fields);
        reply = options_.reply_format.empty() ? std::string(fields.text(kReply))
                                              : options_.reply_format.fill(fields);
        if (fields.has(kInput) && !fields.text(kInput).empty()) (prompt += ' ') += fields.text(kInput);
      } catch (const DataError& error) {
        result.mark_bad(i, error.what());
        continue;
      }
      RecordOutcome& outcome = result.outcomes[i];
      outcome.text_bytes = prompt.size() + reply.size();
      outcome.lone_surrogates = fields.lone_surrogates();
      std::string warnings(fields.is_false(kLabel) ? kRejectedWarning : "");
      options_.ignored.add_warnings(fields, warnings);
      attach_warnings(std::move(warnings), outcome, result);
      const Holdout& holdout = options_.holdout;
      if (holdout.active()) {
        outcome.prompt_hash = hash_bytes(prompt);
        outcome.text_hash = hash_bytes(reply, outcome.prompt_hash);
      }
      if (holdout.active() &&
          !holdout.keeps(options_.holds_out_by_prompt ? outcome.prompt_hash : outcome.text_hash)) {
        outcome.status = Status::kHeldOut;
      } else if (outcome.text_bytes == 0 || fields.is_false(kLabel)) {
        outcome.status = Status::kEmpty;
      } else {
        texts[2 * i + 1] = second_text(prompt, reply);
        texts[2 * i] = std::move(prompt);
      }
    }
    return texts;
  }

  static void add_loss(size_t unlearned, EncodedRecords& result) {
    const size_t begin = result.loss.size();
    result.loss.resize(result.ids.values.size());
    std::fill(std::fill_n(result.loss.begin() + begin, unlearned, 0), result.loss.end(), 1);
  }

  const std::shared_ptr<const Tokenizer> tokenizer_;
  PromptOptions options_;
  std::vector<FieldNames> fields_;
};

class InstructionEncoder final : public PromptEncoder {
 public:
  InstructionEncoder(std::shared_ptr<const Tokenizer> tokenizer, PromptOptions options,
                     InstructionOptions instruction)
      : PromptEncoder(std::move(tokenizer), std::move(options), std::move(instruction.input)),
        user_(instruction.user),
        assistant_(instruction.assistant) {}

 private:
  std::vector<TokenId> markers() const override {
    std::vector<TokenId> markers;
    if (user_) markers.push_back(*user_);
    if (assistant_) markers.push_back(*assistant_);
    return markers;
  }

  std::string second_text(std::string_view /*prompt*/, std::string_view reply) const override {
    return std::string(reply);
  }

  size_t join(std::span<const TokenId> prompt, std::span<const TokenId> reply,
              Buffer<TokenId>& out) const override {
    if (user_) out.push_back(*user_);
    out.append(prompt);
    if (assistant_) out.push_back(*assistant_);
    out.append(reply);
    return prompt.size() + user_.has_value() + assistant_.has_value();
  }

  const std::optional<TokenId> user_;
  const std::optional<TokenId> assistant_;
};

class CompletionEncoder final : public PromptEncoder {
 public:
  using PromptEncoder::PromptEncoder;

 private:
  std::vector<TokenId> markers() const override { return {}; }

  std::string second_text(std::string_view prompt, std::string_view reply) const override {
    return std::string(prompt).append(reply);
  }

  size_t join(std::span<const TokenId> prompt, std::span<const TokenId> whole,
              Buffer<TokenId>& out) const override {
    out.append(whole);
    return shared_ids(prompt, whole);
  }
};

class Seq2SeqEncoder final : public PromptEncoder {
 public:
  Seq2SeqEncoder(std::shared_ptr<const Tokenizer> tokenizer, PromptOptions options,
                 std::optional<TokenId> bos, std::optional<TokenId> eos)
      : PromptEncoder(std::move(tokenizer), std::move(options), {}), bos_(bos), eos_(eos) {}

 private:
  bool keeps_parts() const override { return true; }
  std::vector<TokenId> markers() const override { return {}; }

  std::string second_text(std::string_view /*prompt*/, std::string_view reply) const override {
    return std::string(reply);
  }

  size_t join(std::span<const TokenId> prompt, std::span<const TokenId> reply,
              Buffer<TokenId>& out) const override {
    const size_t start = out.size();
    append_marked(prompt, out);
    const size_t inputs = out.size() - start;
    append_marked(reply, out);
    return inputs;
  }

  // A text that spells a mark in its place does not get it twice.
  void append_marked(std::span<const TokenId> ids, Buffer<TokenId>& out) const {
    if (bos_ && (ids.empty() || ids.front() != *bos_)) out.push_back(*bos_);
    out.append(ids);
    if (eos_ && (ids.empty() || ids.back() != *eos_)) out.push_back(*eos_);
  }

  const std::optional<TokenId> bos_;
  const std::optional<TokenId> eos_;
};

}  // namespace

std::shared_ptr<const RecordEncoder> instruction_encoder(std::shared_ptr<const Tokenizer> tokenizer,
                                                         PromptOptions options,
                                                         InstructionOptions instruction) {
  return std::make_shared<InstructionEncoder>(std::move(tokenizer), std::move(options),
                                              std::move(instruction));
}

std::shared_ptr<const RecordEncoder> completion_encoder(std::shared_ptr<const Tokenizer> tokenizer,
                                                        PromptOptions options) {
  return std::make_shared<CompletionEncoder>(std::move(tokenizer), std::move(options), FieldNames{});
}

std::shared_ptr<const RecordEncoder> seq2seq_encoder(std::shared_ptr<const Tokenizer> tokenizer,
                                                     PromptOptions options, std::optional<TokenId> bos,
                                                     std::optional<TokenId> eos) {
  return std::make_shared<Seq2SeqEncoder>(std::move(tokenizer), std::move(options), bos, eos);
}

}  // namespace tokenloom
