#include "documents/text_pair_encoder.hpp"

#include <cmath>
#include <limits>
#include <map>

#include "base/hash.hpp"
#include "base/interruption.hpp"
#include "documents/record_fields.hpp"
#include "tokenloom/error.hpp"
#include "tokenloom/json.hpp"

namespace tokenloom {
namespace {

using Status = RecordOutcome::Status;

enum Field : uint8_t { kFirst, kSecond, kLabel };

constexpr double kMostClasses = 1 << 24;  // An annotation's float holds these exactly.

class TextPairEncoder final : public RecordEncoder {
 public:
  TextPairEncoder(std::shared_ptr<const Tokenizer> tokenizer, TextPairOptions options)
      : tokenizer_(std::move(tokenizer)),
        options_(std::move(options)),
        fields_{options_.first, options_.second, options_.label} {
    for (const std::string& name : options_.classes) classes_.emplace(name, classes_.size());
  }

  EncodedRecords encode(std::span<const RawRecord> records,
                        std::span<const uint64_t> /*keys*/) const override {
    EncodedRecords result;
    result.outcomes.resize(records.size());
    std::vector<std::string_view> texts(2 * records.size());
    RecordFields fields(records, fields_);
    for (size_t i = 0; i < records.size(); ++i) {
      try {
        fields.read(i);
        const std::string_view first = fields.text(kFirst);
        const std::string_view second = options_.second.empty() ? "" : fields.text(kSecond);
        if (!describe(fields, first, second, result.outcomes[i])) continue;
        texts[2 * i] = first;
        texts[2 * i + 1] = second;
      } catch (const DataError& error) {
        result.mark_bad(i, error.what());
      }
    }
    EncodedTexts encoded;
    tokenizer_->encode(texts, options_.special_text, encoded);
    for (size_t i = 0; i < records.size(); ++i) {
      if (result.outcomes[i].status == Status::kDocument) join(encoded, i, result);
      result.ids.close_row();
    }
    return result;
  }

 private:
  // Returns false if the record is held out. Its label has no part in that, so equal texts fall on one side.
  bool describe(const RecordFields& fields, std::string_view first, std::string_view second,
                RecordOutcome& outcome) const {
    if (!options_.label.empty()) outcome.annotation.label = label_of(fields);
    outcome.text_bytes = first.size() + second.size();
    outcome.lone_surrogates = fields.lone_surrogates();
    outcome.text_hash = options_.second.empty() ? hash_bytes(first) : hash_bytes(second, hash_bytes(first));
    if (!options_.holdout.keeps(outcome.text_hash)) outcome.status = Status::kHeldOut;
    return outcome.status == Status::kDocument;
  }

  float label_of(const RecordFields& fields) const {
    if (fields.is_missing(kLabel) || fields[kLabel].type >= FieldValue::Type::kArray)
      fields.reject(kLabel, "a label: one number or name");
    const std::string_view spelling = fields[kLabel].bytes;
    const double number = spelling == "true" ? 1 : spelling == "false" ? 0 : fields.number(kLabel);
    if (!classes_.empty()) return place_among_classes(spelling, number);
    if (std::isnan(number))
      reject(spelling, "is no number: list the names of all classes in the template's `classes`");
    if (options_.is_regression) {
      if (std::abs(number) > std::numeric_limits<float>::max())
        reject(spelling, "is too large for a float32");
    } else if (number != std::floor(number)) {
      reject(spelling, "is no whole number: for scores, give the template `regression: true`");
    } else if (number < 0 || number >= kMostClasses) {
      reject(spelling,
             "is no class's number, from 0 to 16777215: leave such records out with the source's `where`, or "
             "list the labels in the template's `classes`");
    }
    return static_cast<float>(number);
  }

  float place_among_classes(std::string_view spelling, double number) const {
    auto found = classes_.find(spelling);
    // pandas writes the whole numbers of a column that has a gap as 1.0.
    const bool is_whole = number == std::floor(number) && std::abs(number) < kMostClasses;
    if (found == classes_.end() && is_whole) found = classes_.find(std::to_string(static_cast<int>(number)));
    if (found != classes_.end()) return static_cast<float>(found->second);
    reject(spelling,
           std::string("is not among the template's `classes`") +
               (is_whole ? ". If the labels are their classes' numbers already, remove that key" : ""));
  }

  [[noreturn]] static void reject(std::string_view label, std::string_view fault) {
    constexpr size_t kLongestQuoted = 200;
    const std::string quoted = label.size() <= kLongestQuoted ? Json(std::string(label)).dump() + " " : "";
    throw DataError("its label " + quoted + std::string(fault));
  }

  void join(const EncodedTexts& encoded, size_t record, EncodedRecords& result) const {
    RecordOutcome& outcome = result.outcomes[record];
    Buffer<TokenId>& out = result.ids.values;
    const size_t start = out.size();
    out.append(options_.before);
    out.append(encoded.ids[2 * record]);
    out.append(options_.between);
    if (!options_.second.empty()) outcome.annotation.second = static_cast<uint32_t>(out.size() - start);
    out.append(encoded.ids[2 * record + 1]);
    out.append(options_.after);
    outcome.has_special_text =
        (encoded.has_special_text[2 * record] | encoded.has_special_text[2 * record + 1]) != 0;
    if (out.size() == start) outcome.status = Status::kEmpty;
  }

  const std::shared_ptr<const Tokenizer> tokenizer_;
  const TextPairOptions options_;
  const std::vector<FieldNames> fields_;
  std::map<std::string, size_t, std::less<>> classes_;
};

void add_labels(std::span<const RawRecord> records, const RecordEncoder& sieve, const FieldNames& label,
                std::set<std::string>& found) {
  const EncodedRecords sifted = sieve.encode(records, {});
  RecordFields fields(records, {{}, label});  // A record of plain text is the first field.
  for (size_t i = 0; i < records.size(); ++i) {
    if (sifted.outcomes[i].status != Status::kDocument) continue;
    fields.read(i);
    if (!fields.is_missing(1) && fields[1].type < FieldValue::Type::kArray && !fields[1].bytes.empty())
      found.emplace(fields[1].bytes);
  }
}

}  // namespace

std::shared_ptr<const RecordEncoder> text_pair_encoder(std::shared_ptr<const Tokenizer> tokenizer,
                                                       TextPairOptions options) {
  return std::make_shared<TextPairEncoder>(std::move(tokenizer), std::move(options));
}

std::set<std::string> label_spellings(const RecordInput& input, const RecordEncoder& sieve,
                                      const FieldNames& label, size_t most) {
  std::set<std::string> found;
  for (size_t split = 0; split < input.split_count() && found.size() <= most; ++split) {
    const std::unique_ptr<RecordReader> reader = input.open(split, {});
    for (RecordBlock block; found.size() <= most && reader->read(block);) {
      check_interruption();
      add_labels(block.records, sieve, label, found);
    }
  }
  return found;
}

}  // namespace tokenloom
