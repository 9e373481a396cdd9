#include "tokenloom/text_encoder.hpp"

#include <algorithm>

#include "base/random.hpp"
#include "formats/field_reader.hpp"
#include "tokenloom/error.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

std::string_view crop(std::string_view text, uint64_t width, uint64_t key, RecordOutcome& outcome) {
  const auto characters =
      text.size() - static_cast<size_t>(std::ranges::count_if(text, utf8::is_continuation));
  if (characters <= width) return text;
  outcome.cut_chars = characters - width;
  const uint64_t first = Random(hash_values(key, Purpose::kCrop)).below(outcome.cut_chars + 1);
  outcome.lacks_bos = first > 0;
  outcome.lacks_eos = first < outcome.cut_chars;
  const size_t begin = utf8::skip_characters(text, 0, first);
  return text.substr(begin, utf8::skip_characters(text, begin, width) - begin);
}

// Takes out a leading BOS and a trailing EOS, where the document will get its own.
void remove_spelled_marks(const TextOptions& options, EncodedRecords& records) {
  Ragged<TokenId>& ids = records.ids;
  uint64_t kept = 0;
  for (size_t i = 0, next = 0; i < ids.size(); ++i) {
    uint64_t begin = next;
    uint64_t end = next = ids.offsets[i + 1];
    if (begin < end && !records.outcomes[i].lacks_bos && ids.values[begin] == options.bos) ++begin;
    if (begin < end && !records.outcomes[i].lacks_eos && ids.values[end - 1] == options.eos) --end;
    if (kept < begin)
      std::copy(ids.values.begin() + begin, ids.values.begin() + end, ids.values.begin() + kept);
    ids.offsets[i + 1] = kept += end - begin;
  }
  ids.values.resize(kept);
}

}  // namespace

EncodedRecords TextEncoder::encode(std::span<const RawRecord> records, std::span<const uint64_t> keys) const {
  using Status = RecordOutcome::Status;
  EncodedRecords result;
  result.outcomes.resize(records.size());
  std::vector<std::string_view> texts(records.size());
  FieldReader reader({options_.field});
  Buffer<char> scratch;
  size_t room = 64;
  for (const RawRecord& record : records) room += record.bytes.size();
  scratch.spare(room);

  for (size_t i = 0; i < records.size(); ++i) {
    RecordOutcome& outcome = result.outcomes[i];
    if (records[i].kind == RawRecord::Kind::kBad) {  // `where` may take out most, and throwing is slow.
      result.mark_bad(i, std::string(records[i].bytes));
      continue;
    }
    FieldValue value;
    try {
      value = reader.read(records[i], scratch)[0];
      if (value.type != FieldValue::Type::kString) reader.reject(records[i], 0, "a string");
    } catch (const DataError& error) {
      result.mark_bad(i, error.what());
      continue;
    }
    if (options_.hash_texts || options_.holdout.active()) outcome.text_hash = hash_bytes(value.bytes);
    if (!options_.holdout.keeps(outcome.text_hash)) {
      outcome.status = Status::kHeldOut;
      continue;
    }
    texts[i] = options_.crop_chars ? crop(value.bytes, options_.crop_chars, keys[i], outcome) : value.bytes;
    outcome.text_bytes = texts[i].size();
    outcome.lone_surrogates = value.lone_surrogates;
  }
  if (!tokenizer_) {
    result.ids.offsets.resize(records.size() + 1);
    return result;
  }

  EncodedTexts encoded;
  tokenizer_->encode(texts, options_.special_text, encoded);
  result.ids = std::move(encoded.ids);
  if (options_.special_text == SpecialText::kMatch) remove_spelled_marks(options_, result);
  for (size_t i = 0; i < records.size(); ++i) {
    RecordOutcome& outcome = result.outcomes[i];
    outcome.has_special_text = encoded.has_special_text[i] != 0;
    if (outcome.status == Status::kDocument && result.ids[i].empty()) outcome.status = Status::kEmpty;
  }
  return result;
}

}  // namespace tokenloom
