#include "prepare/shard_sequence.hpp"

#include <utility>

#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

constexpr size_t kSkippedKept = 5;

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

void ShardSequence::add(size_t split, const RawRecord& record, const EncodedRecords& encoded, size_t row) {
  // A full shard is closed only now, so that the last one knows that it is the last.
  if (input_bytes_ >= options_.max_input_bytes ||
      (shard_.writer && shard_.writer->documents() >= options_.max_documents)) {
    close_shard();
  }
  shard_.next_split = split;
  shard_.next = record.after;

  const RecordOutcome& outcome = encoded.outcomes[row];
  if (outcome.status == RecordOutcome::Status::kBad) {
    const std::string& cause = encoded.errors[outcome.error];
    if (!options_.skip_bad_records) {
      throw DataError(task_.input->locate(split, record.line) + ": " + cause +
                      "\nWith --on-error skip, bad records are left out and counted.");
    }
    if (shard_.skipped++ < kSkippedKept) shard_.first_skipped.push_back({split, record.line, cause});
    return;
  }
  if (outcome.text_bytes > UINT32_MAX) {
    throw DataError(task_.input->locate(split, record.line) + ": a store holds no text of 4 GiB or more");
  }
  if (!shard_.writer) {
    shard_.writer =
        std::make_unique<ShardWriter>(part_path(task_.path_prefix, shard_.part), options_.id_bytes);
  }
  const std::span<const TokenId> ids = encoded.ids[row];
  shard_.writer->add({ids.data(), ids.size(), sizeof(TokenId)},
                     {.text_bytes = static_cast<uint32_t>(outcome.text_bytes),
                      .origin = task_.first_origin + static_cast<uint32_t>(split),
                      .line = record.line,
                      .text_hash = outcome.text_hash});
  input_bytes_ += record.bytes.size();
  shard_.text_bytes += outcome.text_bytes;
  shard_.empty += ids.empty() ? 1 : 0;
  shard_.special_text += outcome.has_special_text ? 1 : 0;
  shard_.lone_surrogates += outcome.lone_surrogates;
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
