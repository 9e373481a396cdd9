#include "formats/parquet/text_rows.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "formats/block_builder.hpp"
#include "formats/parquet/chunk_reader.hpp"
#include "formats/parquet/schema.hpp"
#include "host/host.hpp"
#include "json/json_writer.hpp"

namespace tokenloom::parquet {
namespace {

constexpr size_t kMostBlockRows = 1 << 16;

class TextRows : public RecordReader {
 public:
  explicit TextRows(TextRequest request) : request_(std::move(request)), row_(request_.skip) {}

  bool read(RecordBlock& block) override {
    if (ready_.empty() && !gave_up_ && failure_.empty()) decode_block();
    if (ready_.empty()) {
      if (!failure_.empty()) throw DataError(failure_);
      if (gave_up_ && !successor_) successor_ = request_.hand_over(row_);
      return gave_up_ && successor_->read(block);
    }
    block = std::move(ready_.front());
    ready_.pop_front();
    return true;
  }

 private:
  std::string read_range(uint64_t offset, uint64_t size) const {
    std::string bytes(size, '\0');
    request_.file->go_through({{offset, offset + size}});
    for (size_t filled = 0; filled < size;) filled += request_.file->read(std::span(bytes).subspan(filled));
    return bytes;
  }

  // A file ends with its footer, the footer's size, and a mark. One read usually holds all three.
  std::string read_footer() const {
    constexpr uint64_t kEndBytes = 8;
    constexpr uint64_t kTailBytes = 64 << 10;
    const uint64_t file_size = request_.file_size;
    require(file_size > kEndBytes);
    const uint64_t tail_size = std::min(file_size, kTailBytes);
    std::string tail = read_range(file_size - tail_size, tail_size);
    std::string_view end = std::string_view(tail).substr(tail_size - kEndBytes);
    const uint64_t size = take_little_endian(end, 4);
    require(end == "PAR1" && size < file_size - kEndBytes && size <= kLargestFooter);
    if (const uint64_t wanted = size + kEndBytes; wanted > tail_size)
      tail.insert(0, read_range(file_size - wanted, wanted - tail_size));
    return tail.substr(tail.size() - kEndBytes - size, size);
  }

  void find_chunks() {
    const std::string footer = read_footer();
    const TextColumn column = find_text_column(footer, request_.names);
    const SplitRows rows = find_split_rows(footer, request_.file_size, request_.split, request_.skip);
    std::deque<FileRange> ranges;
    for (const RowGroup& group : rows.groups) {
      require(std::ranges::count(group.chunks, column.name, &Chunk::name) == 1);
      const Chunk& chunk = *std::ranges::find(group.chunks, column.name, &Chunk::name);
      const auto size = static_cast<int64_t>(request_.file_size);
      require(chunk.values == static_cast<int64_t>(group.rows) && chunk.offset >= 0 &&
              chunk.stored_size >= 0 && chunk.stored_size <= size - chunk.offset);
      chunks_.push_back(chunk);
      ranges.push_back(
          {static_cast<uint64_t>(chunk.offset), static_cast<uint64_t>(chunk.offset + chunk.stored_size)});
    }
    request_.file->go_through(std::move(ranges));
    skip_ = rows.skip;
    first_row_ = rows.first_row;
    request_.on_first_row(first_row_);
    null_row_ += '{';
    append_json_string(column.name, null_row_);
    null_row_ += ":null}";
    strings_ = std::make_unique<ChunkReader>(column.is_nullable, *request_.file);
  }

  bool find_row() {
    if (!strings_) find_chunks();
    if (strings_->rows_left() > 0) return true;
    if (chunks_.empty()) return false;
    strings_->start(chunks_.front());
    strings_->skip(std::exchange(skip_, 0));
    chunks_.pop_front();
    return true;
  }

  bool find_record() {
    if (waiting_) return true;
    if (!find_row()) return false;
    const std::optional<std::string_view> text = strings_->next();
    RawRecord record{text.value_or(null_row_),
                     text ? RawRecord::Kind::kText : RawRecord::Kind::kJson,
                     row_,
                     {row_ + 1, row_ + 1}};
    if (record.bytes.size() > request_.max_record_bytes) {
      record.bytes = too_long_;
      record.kind = RawRecord::Kind::kBad;
    }
    waiting_ = record;
    return true;
  }

  void decode_block() {
    BlockBuilder blocks(request_.pool);
    try {
      for (size_t rows = 0, bytes = 0; rows < kMostBlockRows && find_record(); ++rows, ++row_) {
        bytes += waiting_->bytes.size();
        if (rows > 0 && bytes > request_.pool->block_bytes()) break;
        blocks.add(*std::exchange(waiting_, std::nullopt));
      }
    } catch (const DownloadError& error) {
      failure_ = request_.label + (strings_ ? ":" + std::to_string(first_row_ + row_ + 1) : "") + ": " +
                 error.what();
    } catch (const DataError&) {
      gave_up_ = true;
      strings_.reset();
      request_.file.reset();
    }
    ready_ = blocks.finish();
  }

  TextRequest request_;
  const std::string too_long_ = record_limit_message(request_.max_record_bytes);
  std::string null_row_;

  std::deque<Chunk> chunks_;
  uint64_t skip_ = 0;  // In the first of them.
  std::unique_ptr<ChunkReader> strings_;
  std::optional<RawRecord> waiting_;  // It did not fit in the last block.
  uint64_t row_;                      // The first that is in no block.
  std::deque<RecordBlock> ready_;

  uint64_t first_row_ = 0;  // The split's, in its file.
  std::string failure_;
  bool gave_up_ = false;
  std::unique_ptr<RecordReader> successor_;
};

}  // namespace

std::unique_ptr<RecordReader> read_text_rows(TextRequest request) {
  return std::make_unique<TextRows>(std::move(request));
}

}  // namespace tokenloom::parquet
