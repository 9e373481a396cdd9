#include "formats/text_reader.hpp"

#include <algorithm>
#include <functional>

#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

constexpr uint64_t kLineEndRoom = 4;     // A framer may need to see two CRLF after a record.
constexpr uint64_t kOverrun = 16 << 10;  // Read past a split's end, for the line that crosses it.

}  // namespace

TextReader::TextReader(std::string name, std::unique_ptr<ByteStream> stream, std::unique_ptr<Framer> framer,
                       Range range, uint64_t max_record_bytes, std::shared_ptr<BufferPool> pool)
    : name_(std::move(name)),
      stream_(std::move(stream)),
      framer_(std::move(framer)),
      range_(range),
      max_record_bytes_(std::min(max_record_bytes, kNoEnd / 2)),
      pool_(std::move(pool)),
      copies_(pool_) {}

bool TextReader::read(RecordBlock& block) {
  while (ready_.empty()) {
    if (failure_) {
      const std::string line = range_.origin == 0 ? ":" + std::to_string(range_.line + 1) : "";
      throw DataError(name_ + line + ": " + *failure_);
    }
    if (finished_) return false;
    read_blocks();
  }
  block = std::move(ready_.front());
  ready_.pop_front();
  return true;
}

void TextReader::read_blocks() {
  const size_t size = next_buffer_size(unframed_.size());
  const bool suits_block = size > pool_->block_bytes() / 2 && size <= pool_->block_bytes();
  const std::shared_ptr<Buffer<char>> buffer = suits_block ? pool_->take() : pool_->take_exactly(size);
  buffer->append(unframed_);
  size_t framed = 0;
  while (framed == 0 && !finished_ && !failure_) {
    try {
      if (!std::exchange(has_unframed_records_, false)) fill(*buffer);
    } catch (const DataError& error) {
      failure_ = error.what();
    }
    try {
      framed = frame_records({buffer->data(), buffer->size()});
    } catch (const DataError& error) {
      failure_ = error.what();
    }
  }
  if (finished_ || failure_) stream_.reset();
  // A fresh string, so that one long record does not leave the reader heavy.
  std::string(stream_ ? buffer->begin() + framed : buffer->end(), buffer->end()).swap(unframed_);

  size_t record_bytes = 0;
  for (const RawRecord& record : in_place_) record_bytes += record.bytes.size();
  if (record_bytes < buffer->capacity() / 2) copy_kept();
  ready_ = copies_.finish();
  if (!in_place_.empty()) ready_.push_back({buffer, std::exchange(in_place_, {})});
  copying_ = false;
}

// A block, or less where less is left. A record that fills a block is framed anew after each read, so its
// buffer grows by half.
size_t TextReader::next_buffer_size(size_t held) const {
  const uint64_t block = pool_->block_bytes();
  uint64_t size = held < block * 3 / 4 ? block : held + held / 2;
  size = std::min(size, std::max(max_record_bytes_ + kLineEndRoom + 1, block));
  if (range_.end != kNoEnd) {
    const uint64_t to_end = range_.end - std::min(range_.end, range_.offset);
    size = std::min(size, std::max<uint64_t>(to_end, 2 * held) + kOverrun);
  }
  // The spare byte lets the read meet the stream's end.
  return std::min(size - 1, range_.text_size - std::min(range_.text_size, range_.offset)) + 1;
}

void TextReader::fill(Buffer<char>& buffer) {
  const size_t target = next_buffer_size(buffer.size());
  while (buffer.size() < target && !stream_ended_) {
    const auto wanted = static_cast<size_t>(target - buffer.size());
    const size_t got = stream_->read({buffer.spare(wanted), wanted});
    buffer.resize(buffer.size() + got);
    stream_ended_ = got == 0;
  }
}

size_t TextReader::leave_line(std::string_view text) {
  const size_t feed = text.find('\n');
  range_.starts_in_line = feed == std::string_view::npos;
  const size_t size = range_.starts_in_line ? text.size() : feed + 1;
  range_.offset += size;
  return size;
}

// Returns how much of the text is dealt with.
size_t TextReader::frame_records(std::string_view text) {
  std::string_view rest = text;
  // Records can be far larger than their text: each row of a CSV file may repeat the header's names.
  const uint64_t most_bytes = 32 * pool_->block_bytes() + 2 * text.size();
  for (uint64_t bytes = 0; !rest.empty() && range_.offset < range_.end;) {
    if (bytes > most_bytes && !failure_) {
      has_unframed_records_ = true;
      return text.size() - rest.size();
    }
    if (range_.starts_in_line) {
      rest.remove_prefix(leave_line(rest));
      continue;
    }
    // Framers see no more than the limit allows, so where reads end cannot change what is refused.
    const std::string_view window = rest.substr(0, max_record_bytes_ + kLineEndRoom);
    const bool is_cut = window.size() < rest.size();
    Frame frame = framer_->next(window, stream_ended_ && !is_cut);
    if (frame.size == 0 && !is_cut) break;
    if (frame.size == 0) {
      frame = refuse_long_record();
    } else if (frame.record && frame.kind != RawRecord::Kind::kBad &&
               frame.record->size() > max_record_bytes_) {
      frame = {frame.size, frame.lines, refusal_ = record_limit_message(max_record_bytes_),
               RawRecord::Kind::kBad};
    }
    const uint64_t line = range_.line;
    rest.remove_prefix(frame.size);
    range_.offset += frame.size;
    range_.line += frame.lines;
    if (!frame.record) continue;
    keep({*frame.record, frame.kind, line, {range_.offset - range_.origin, range_.line}}, text);
    bytes += frame.record->size() + sizeof(RawRecord);
  }
  if (range_.offset >= range_.end) {
    finished_ = true;
  } else if (stream_ended_) {
    finished_ = true;
    framer_->finish();
  }
  return text.size() - rest.size();
}

// The refusal does not wait for the record's end, which may be terabytes away.
Frame TextReader::refuse_long_record() {
  refusal_ = record_limit_message(max_record_bytes_);
  if (!framer_->is_line_based()) throw DataError(refusal_);
  range_.starts_in_line = true;
  return {1, 1, refusal_, RawRecord::Kind::kBad};
}

// Once a framer has had to rewrite a record, all the records of this buffer are copied.
void TextReader::keep(const RawRecord& record, std::string_view text) {
  const std::less_equal<> in_order;
  if (!in_order(text.data(), record.bytes.data()) || !in_order(record.bytes.data(), &text.back()))
    copy_kept();
  if (copying_) {
    copies_.add(record);
  } else {
    in_place_.push_back(record);
  }
}

void TextReader::copy_kept() {
  for (const RawRecord& record : in_place_) copies_.add(record);
  in_place_.clear();
  copying_ = true;
}

}  // namespace tokenloom
