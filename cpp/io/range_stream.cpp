#include "io/range_stream.hpp"

#include <algorithm>
#include <utility>

#include "base/interruption.hpp"

namespace tokenloom {
namespace {

class FileRanges final : public RangeStream {
 public:
  explicit FileRanges(std::shared_ptr<const RandomAccessFile> file) : file_(std::move(file)) {}

  void go_through(std::deque<FileRange> ranges) override { ranges_ = std::move(ranges); }

  size_t read(std::span<char> out) override {
    check_interruption();
    while (!ranges_.empty() && ranges_.front().begin == ranges_.front().end) ranges_.pop_front();
    if (ranges_.empty()) return 0;
    FileRange& range = ranges_.front();
    const auto count = static_cast<size_t>(std::min<uint64_t>(out.size(), range.end - range.begin));
    file_->read_at(range.begin, out.first(count));
    range.begin += count;
    return count;
  }

 private:
  std::shared_ptr<const RandomAccessFile> file_;
  std::deque<FileRange> ranges_;
};

}  // namespace

std::unique_ptr<RangeStream> ranges_of(std::shared_ptr<const RandomAccessFile> file) {
  return std::make_unique<FileRanges>(std::move(file));
}

}  // namespace tokenloom
