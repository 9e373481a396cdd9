#include "prepare/shard_sequence.hpp"

#include <algorithm>
#include <utility>

#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

constexpr size_t kSkippedKept = 5;
constexpr size_t kWarningsKept = 32;

std::string part_path(const std::string& prefix, uint32_t part) {
  const std::string digits = std::to_string(part);
  return prefix + "-" + std::string(4 - std::min<size_t>(4, digits.size()), '0') + digits + ".tokens";
}

}  // namespace

ShardSequence::ShardSequence(size_t number, const ShardTask& task, const ShardOptions& options,
                             Deliver deliver)
    : task_(task), options_(options), deliver_(std::move(deliver)) {
  shard_.task = number;
  shard_.part = task.first_part;
}

size_t ShardSequence::add(size_t split, const RawRecord& record, const EncodedRecords& encoded, size_t row) {
  // A full shard is closed only now, so that the last one knows that it is the last.
  if (input_bytes_ >= options_.max_input_bytes ||
      (shard_.writer && shard_.writer->documents() >= options_.max_documents)) {
    close_shard();
  }
  shard_.next_split = split;
  shard_.next = record.after;
  do {
    add_document(split, record, encoded, row);
  } while (encoded.outcomes[row++].continues);
  return row;
}

void ShardSequence::add_document(size_t split, const RawRecord& record, const EncodedRecords& encoded,
                                 size_t row) {
  const RecordOutcome& outcome = encoded.outcomes[row];
  if (outcome.status == RecordOutcome::Status::kFiltered) {
    ++shard_.filtered;
    return;
  }
  if (outcome.status == RecordOutcome::Status::kBad) {
    const std::string& cause = encoded.errors[outcome.error];
    if (!options_.skip_bad_records) {
      throw DataError(task_.input->locate(split, record.line) + ": " + cause +
                      "\nWith --on-error skip, bad records are left out and counted.");
    }
    if (shard_.skipped++ < kSkippedKept) shard_.first_skipped.push_back({split, record.line, cause});
    return;
  }
  if (std::max<uint64_t>(outcome.text_bytes, encoded.ids[row].size()) > UINT32_MAX) {
    throw DataError(task_.input->locate(split, record.line) + ": a store holds no text of 4 GiB or more");
  }
  if (!shard_.writer) {
    shard_.writer = std::make_unique<ShardWriter>(part_path(task_.path_prefix, shard_.part),
                                                  options_.id_bytes, options_.version);
  }
  IndexEntry entry = {.text_bytes = static_cast<uint32_t>(outcome.text_bytes),
                      .origin = task_.first_origin + static_cast<uint32_t>(split),
                      .line = record.line,
                      .text_hash = outcome.text_hash,
                      .prompt_hash = outcome.prompt_hash,
                      .annotation = outcome.annotation};
  const std::span<const TokenId> ids =
      options_.version >= kMaskedVersion ? add_mask(encoded, row, entry) : encoded.ids[row];
  shard_.writer->add({ids.data(), ids.size(), sizeof(TokenId)}, entry);
  input_bytes_ += record.bytes.size();
  shard_.text_bytes += outcome.text_bytes;
  shard_.empty += ids.empty() ? 1 : 0;
  shard_.special_text += outcome.has_special_text ? 1 : 0;
  shard_.lone_surrogates += outcome.lone_surrogates;
  shard_.messages_omitted += outcome.messages_omitted;
  shard_.reasoning_omitted += outcome.reasoning_omitted;
  shard_.tool_calls_omitted += outcome.tool_calls_omitted;
  shard_.tools_omitted += outcome.tools_omitted;
  if (outcome.warning > 0) note_warnings(split, record.line, encoded.errors[outcome.warning - 1]);
}

// Returns the row's ids with its mask in them, and tells the entry what a reader must know without them.
std::span<const TokenId> ShardSequence::add_mask(const EncodedRecords& encoded, size_t row,
                                                 IndexEntry& entry) {
  const RecordOutcome& outcome = encoded.outcomes[row];
  const std::span<const TokenId> ids = encoded.ids[row];
  const bool lacks_bos = task_.lacks_bos || outcome.lacks_bos;
  if (lacks_bos) entry.flags |= IndexEntry::kLacksBos;
  if (task_.lacks_eos || outcome.lacks_eos) entry.flags |= IndexEntry::kLacksEos;
  if (outcome.unlabelled) entry.flags |= IndexEntry::kUnlabelled;
  if (outcome.is_pair) entry.flags |= IndexEntry::kPair;
  if (ids.empty() || encoded.loss.empty() || outcome.unmasked) return ids;

  const uint8_t* loss = encoded.loss.data() + encoded.ids.offsets[row];
  entry.flags |= IndexEntry::kMasked;
  entry.first_loss =
      static_cast<uint32_t>(std::find(loss + (lacks_bos ? 1 : 0), loss + ids.size(), 1) - loss);
  masked_ids_.resize(ids.size());
  std::transform(ids.begin(), ids.end(), loss, masked_ids_.data(),
                 [](TokenId id, uint8_t is_learned) { return is_learned != 0 ? id : id | kNoLossBit; });
  return {masked_ids_.data(), ids.size()};
}

void ShardSequence::note_warnings(size_t split, uint64_t line, std::string_view lines) {
  while (!lines.empty() && shard_.warnings.size() < kWarningsKept) {
    const std::string_view text = lines.substr(0, lines.find('\n'));
    lines.remove_prefix(std::min(lines.size(), text.size() + 1));
    if (std::ranges::none_of(shard_.warnings, [text](const RecordNote& note) { return note.text == text; })) {
      shard_.warnings.push_back({split, line, std::string(text)});
    }
  }
}

void ShardSequence::end_split(size_t split, uint64_t lines) { shard_.split_lines[split] = lines; }

void ShardSequence::finish() {
  shard_.last = true;
  close_shard();
}

void ShardSequence::close_shard() {
  if (shard_.writer) shard_.footer = shard_.writer->finish();
  WrittenShard next;
  next.task = shard_.task;
  next.part = shard_.part + 1;
  input_bytes_ = 0;
  deliver_(std::exchange(shard_, std::move(next)));
}

}  // namespace tokenloom
