#include "formats/joined_columns.hpp"

#include <algorithm>
#include <span>

#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

// One of the two readers, whose blocks end at other rows than the other's.
struct Side {
  std::unique_ptr<RecordReader> reader;
  std::shared_ptr<RecordBlock> block = nullptr;
  std::span<const RawRecord> left = {};

  bool has_more() {
    if (!left.empty()) return true;
    block = std::make_shared<RecordBlock>();
    if (reader->read(*block)) left = block->records;
    return !left.empty();
  }
};

class JoinedReader final : public RecordReader {
 public:
  JoinedReader(std::unique_ptr<RecordReader> text, std::unique_ptr<RecordReader> others)
      : text_{std::move(text)}, others_{std::move(others)} {}

  bool read(RecordBlock& block) override {
    if (!text_.has_more()) return false;
    if (!others_.has_more()) throw DataError("a table's columns have different numbers of rows");
    const size_t rows = std::min(text_.left.size(), others_.left.size());
    block.storage = std::make_shared<std::pair<std::shared_ptr<const void>, std::shared_ptr<const void>>>(
        text_.block->storage, others_.block);
    block.records.assign(text_.left.begin(), text_.left.begin() + static_cast<ptrdiff_t>(rows));
    for (size_t row = 0; row < rows; ++row) block.records[row].beside = &others_.left[row];
    text_.left = text_.left.subspan(rows);
    others_.left = others_.left.subspan(rows);
    return true;
  }

  uint64_t line_count() const override { return text_.reader->line_count(); }
  uint64_t stored_bytes_read() const override { return text_.reader->stored_bytes_read(); }

 private:
  Side text_;
  Side others_;
};

class JoinedInput final : public RecordInput {
 public:
  JoinedInput(std::shared_ptr<const RecordInput> text, std::shared_ptr<const RecordInput> others)
      : text_(std::move(text)), others_(std::move(others)) {}

  size_t split_count() const override { return text_->split_count(); }
  uint64_t stored_bytes(size_t split) const override { return text_->stored_bytes(split); }
  std::unique_ptr<RecordReader> open(size_t split, ReadPosition from, size_t buffer_bytes) const override {
    return std::make_unique<JoinedReader>(text_->open(split, from, buffer_bytes),
                                          others_->open(split, from, buffer_bytes));
  }
  std::string locate(size_t split, uint64_t line) const override { return text_->locate(split, line); }
  std::string locate_quickly(size_t split, uint64_t line) const override {
    return text_->locate_quickly(split, line);
  }

 private:
  const std::shared_ptr<const RecordInput> text_;
  const std::shared_ptr<const RecordInput> others_;
};

}  // namespace

std::shared_ptr<const RecordInput> join_columns(std::shared_ptr<const RecordInput> text,
                                                std::shared_ptr<const RecordInput> others) {
  return std::make_shared<JoinedInput>(std::move(text), std::move(others));
}

}  // namespace tokenloom
