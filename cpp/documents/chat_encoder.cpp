#include "documents/chat_encoder.hpp"

#include "documents/record_fields.hpp"
#include "json/json_writer.hpp"

namespace tokenloom {
namespace {

using Status = RecordOutcome::Status;

enum Field : uint8_t { kMessages, kPrompt, kCompletion };

std::string as_json(const RecordFields& fields, size_t count) {
  if (!fields.has(kMessages)) {
    if (!fields.has(kPrompt)) fields.reject(kMessages, "a list of messages");
    if (!fields.has(kCompletion)) fields.reject(kCompletion, "text or a list of messages");
  }
  std::string json = "[";
  for (size_t field = 0; field < count; ++field) {
    if (fields[field].type == FieldValue::Type::kString) {
      append_json_string(fields[field].bytes, json);
    } else {
      json += fields.has(field) ? fields[field].bytes : "null";
    }
    json += field + 1 < count ? ',' : ']';
  }
  return json;
}

void check_offsets(const RenderedText& text) {
  size_t at = 0;
  bool ordered = true;
  for (const Reply& reply : text.replies) {
    ordered &= at <= reply.begin && reply.begin <= reply.marker && reply.marker <= reply.end;
    at = reply.end;
  }
  if (!ordered || at > text.text.size()) throw Error("a rendered conversation's replies are out of order");
}

class ChatEncoder final : public RecordEncoder {
 public:
  ChatEncoder(std::shared_ptr<const Tokenizer> tokenizer, std::shared_ptr<ChatChannel> channel,
              ChatOptions options)
      : tokenizer_(std::move(tokenizer)), channel_(std::move(channel)), options_(std::move(options)) {}

  EncodedRecords encode(std::span<const RawRecord> records,
                        std::span<const uint64_t> /*keys*/) const override {
    EncodedRecords result;
    result.outcomes.resize(records.size());
    std::vector<RenderedText> answers = channel_->call(read(records, result));
    std::vector<RenderedText> texts(records.size());
    size_t next = 0;
    for (size_t i = 0; i < records.size(); ++i) {
      RecordOutcome& outcome = result.outcomes[i];
      if (outcome.status == Status::kBad) continue;
      RenderedText& answer = answers.at(next++);
      outcome.status = answer.status;
      if (answer.status == Status::kBad) {
        result.mark_bad(i, std::move(answer.text));
      } else if (answer.status == Status::kDocument) {
        check_offsets(answer);
        outcome.text_bytes = answer.text.size();
        outcome.lone_surrogates += answer.lone_surrogates;
        texts[i] = std::move(answer);
      }
    }
    encode_rendered(*tokenizer_, texts, options_.markers, result);
    for (size_t i = 0; i < records.size(); ++i) {
      Status& status = result.outcomes[i].status;
      if (status == Status::kDocument && result.ids[i].empty()) status = Status::kEmpty;
    }
    return result;
  }

 private:
  std::vector<std::string> read(std::span<const RawRecord> records, EncodedRecords& result) const {
    std::vector<std::string> request;
    RecordFields fields(records, options_.fields);
    for (size_t i = 0; i < records.size(); ++i) {
      try {
        fields.read(i);
        request.push_back(as_json(fields, options_.fields.size()));
        result.outcomes[i].lone_surrogates = fields.lone_surrogates();
      } catch (const DataError& error) {
        result.mark_bad(i, error.what());
      }
    }
    return request;
  }

  const std::shared_ptr<const Tokenizer> tokenizer_;
  const std::shared_ptr<ChatChannel> channel_;
  const ChatOptions options_;
};

}  // namespace

std::shared_ptr<const RecordEncoder> chat_encoder(std::shared_ptr<const Tokenizer> tokenizer,
                                                  std::shared_ptr<ChatChannel> channel, ChatOptions options) {
  return std::make_shared<ChatEncoder>(std::move(tokenizer), std::move(channel), std::move(options));
}

}  // namespace tokenloom
