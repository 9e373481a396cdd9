#include "io/random_access_file.hpp"

#include <algorithm>
#include <utility>

#include "base/interruption.hpp"

namespace tokenloom {
namespace {

class FileStream : public ByteStream {
 public:
  FileStream(std::shared_ptr<const RandomAccessFile> file, uint64_t offset)
      : file_(std::move(file)), offset_(std::min(offset, file_->size())) {}

  size_t read(std::span<char> out) override {
    check_interruption();  // A long stretch of a file may give its reader nothing to return.
    const auto count = static_cast<size_t>(std::min<uint64_t>(out.size(), file_->size() - offset_));
    // Even a file that was listed as empty is read once, which notices if it no longer is.
    if (count > 0 || file_->size() == 0) file_->read_at(offset_, out.first(count));
    offset_ += count;
    return count;
  }

 private:
  std::shared_ptr<const RandomAccessFile> file_;
  uint64_t offset_;
};

}  // namespace

void RandomAccessFile::view_copy(uint64_t offset, size_t size, BytesVisitor visit) const {
  Buffer<char> copy;
  read_at(offset, {copy.spare(size + 1), size});  // Never null.
  visit(copy.data());
}

std::unique_ptr<ByteStream> stream_from(std::shared_ptr<const RandomAccessFile> file, uint64_t offset) {
  return std::make_unique<FileStream>(std::move(file), offset);
}

}  // namespace tokenloom
