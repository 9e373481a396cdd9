#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tokenloom {

// The names that one wanted field may have, best first. Dots reach into nested objects.
using FieldNames = std::vector<std::string>;

// The fields that a reader should deliver; none for all.
using WantedFields = std::optional<std::vector<FieldNames>>;

// Where reading a split goes on. The default is its start.
struct ReadPosition {
  uint64_t offset = 0;  // Means something to the split's reader alone: decoded bytes, or rows.
  uint64_t line = 0;    // Lines or rows of the split that lie before `offset`.
};

// One record, found but not yet parsed or validated: worker threads do that, after the shuffle.
struct RawRecord {
  enum class Kind : uint8_t {
    kJson,  // A JSON value. Rows of tables take this form when more than one string is wanted of them.
    kText,  // The text itself.
    kBad,   // The reader could not deliver this record, but can go on; `bytes` says why.
  };

  std::string_view bytes;
  Kind kind = Kind::kJson;
  uint64_t line = 0;   // The line or row of the split where it starts, from 0.
  ReadPosition after;  // Opening the split here gives the records that follow.
  // Further columns of the same row, where a table's text was read apart from them. The block keeps it alive.
  const RawRecord* beside = nullptr;
  bool is_valid_utf8 = false;  // Known to be, so that it need not be checked again.
};

struct RecordBlock {
  std::shared_ptr<const void> storage;  // Keeps every record's bytes alive; any thread may drop it.
  std::vector<RawRecord> records;
};

// What a reader may buffer unless it is told otherwise. More would not make it faster.
constexpr size_t kReaderBufferBytes = 2 << 20;

// Used by one thread at a time. Where blocks end never affects the records.
class RecordReader {
 public:
  virtual ~RecordReader() = default;

  // Replaces `block` with the next records (at least one, typically a buffer's worth), or returns false at
  // the end of the split. Throws DataError, after all earlier records, when the rest cannot be read.
  virtual bool read(RecordBlock& block) = 0;
  // At the end of the split: how many lines it has. May be 0 where no line can follow the last record.
  virtual uint64_t line_count() const { return 0; }
  // For showing progress: roughly how much of the file has been read, before decoding. 0 if unknown.
  virtual uint64_t stored_bytes_read() const { return 0; }
};

// A source's records, cut into splits that can be read independently. The cut depends only on the files'
// names and sizes: making it opens no file, and a split may turn out to be empty. Splits are numbered in
// reading order. Thread-safe.
class RecordInput {
 public:
  virtual ~RecordInput() = default;

  virtual size_t split_count() const = 0;
  virtual uint64_t stored_bytes(size_t split) const = 0;
  // The reader's blocks and buffers are of about `buffer_bytes`, but hold at least a record or a Parquet
  // page. With a small budget it keeps no file open between reads. The budget never affects the records.
  virtual std::unique_ptr<RecordReader> open(size_t split, ReadPosition from,
                                             size_t buffer_bytes = kReaderBufferBytes) const = 0;

  // Names a RawRecord::line for a user: "corpus/a.jsonl:17", counting from 1 in the whole file.
  // May read the file up to the split, so it is for errors and inspection only.
  virtual std::string locate(size_t split, uint64_t line) const = 0;
  // For warnings. Where that would mean much reading, it counts from the byte at which the split starts.
  virtual std::string locate_quickly(size_t split, uint64_t line) const { return locate(split, line); }
};

}  // namespace tokenloom
