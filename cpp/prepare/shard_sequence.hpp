#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "store/shard_writer.hpp"
#include "tokenloom/encoder.hpp"
#include "tokenloom/record.hpp"

namespace tokenloom {

// Consecutive splits of one input, which become a sequence of shards of their own.
struct ShardTask {
  std::shared_ptr<const RecordInput> input;
  std::shared_ptr<const RecordEncoder> encoder;
  size_t split = 0;  // Where to start, with `from`.
  ReadPosition from;
  size_t end_split = 0;
  uint32_t first_origin = 0;  // The origin of the input's split 0.
  std::string path_prefix;    // Part 7 is written to this with "-0007.tokens".
  uint32_t first_part = 0;
  // What the template never adds to a document.
  bool lacks_bos = false;
  bool lacks_eos = false;
};

struct ShardOptions {
  size_t id_bytes = 4;
  bool skip_bad_records = false;
  uint64_t max_input_bytes = uint64_t{256} << 20;
  uint64_t max_documents = uint64_t{1} << 20;  // Bounds the index, which waits in memory.
  uint32_t version = 1;
};

// Why a record was skipped, or what its template warns of.
struct RecordNote {
  size_t split = 0;
  uint64_t line = 0;
  std::string text;
};

struct WrittenShard {
  size_t task = 0;
  uint32_t part = 0;
  std::unique_ptr<ShardWriter> writer;  // Finished but not published. Null if there is no document.
  ShardFooter footer;

  bool last = false;  // Of its task. Otherwise the next shard starts at:
  size_t next_split = 0;
  ReadPosition next;
  std::map<size_t, uint64_t> split_lines;  // Of the splits that end in this shard.

  uint64_t text_bytes = 0;
  uint64_t empty = 0;
  uint64_t special_text = 0;
  uint64_t lone_surrogates = 0;
  uint64_t skipped = 0;
  uint64_t filtered = 0;
  uint64_t messages_omitted = 0;
  uint64_t reasoning_omitted = 0;
  uint64_t tool_calls_omitted = 0;
  uint64_t tools_omitted = 0;
  std::vector<RecordNote> first_skipped;
  std::vector<RecordNote> warnings;  // Each with the first record that gave it.
};

// Writes one task's records, in order. Where a shard ends depends on the records alone.
class ShardSequence {
 public:
  using Deliver = std::function<void(WrittenShard)>;

  // `task` and `options` must outlive it.
  ShardSequence(size_t number, const ShardTask& task, const ShardOptions& options, Deliver deliver);

  // Adds `record`, whose rows in `encoded` start at `row`, and returns the row after them. Its bytes need not
  // be alive. Throws DataError for a bad record, unless those are skipped.
  size_t add(size_t split, const RawRecord& record, const EncodedRecords& encoded, size_t row);
  void end_split(size_t split, uint64_t lines);
  void finish();

 private:
  void add_document(size_t split, const RawRecord& record, const EncodedRecords& encoded, size_t row);
  std::span<const TokenId> add_mask(const EncodedRecords& encoded, size_t row, IndexEntry& entry);
  void note_warnings(size_t split, uint64_t line, std::string_view lines);
  void close_shard();

  const ShardTask& task_;
  const ShardOptions& options_;
  Deliver deliver_;
  WrittenShard shard_;
  uint64_t input_bytes_ = 0;
  Buffer<TokenId> masked_ids_;
};

}  // namespace tokenloom
