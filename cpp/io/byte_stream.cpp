#include "io/byte_stream.hpp"

#include <algorithm>
#include <utility>

#include "tokenloom/error.hpp"

namespace tokenloom {

void ByteStream::skip(uint64_t count) {
  constexpr uint64_t kStep = 256 << 10;
  Buffer<char> dropped;
  while (count > 0) {
    const auto wanted = static_cast<size_t>(std::min(count, kStep));
    const size_t got = read({dropped.spare(wanted), wanted});
    if (got == 0) throw DataError("the file ends before the saved position, so it has changed");
    count -= got;
  }
}

PeekedStream::PeekedStream(std::unique_ptr<ByteStream> source, size_t head_size)
    : source_(std::move(source)) {
  head_.resize(head_size);
  size_t size = 0;
  try {
    while (size < head_size && !head_is_all_) {
      const size_t got = source_->read(std::span(head_).subspan(size));
      size += got;
      head_is_all_ = got == 0;
    }
  } catch (const DataError&) {
    if (size == 0) throw;
    error_ = std::current_exception();
  }
  head_.resize(size);
}

size_t PeekedStream::read(std::span<char> out) {
  if (served_ < head_.size()) {
    const size_t count = head().copy(out.data(), out.size(), served_);
    served_ += count;
    if (served_ == head_.size()) head_ = {};
    return count;
  }
  if (error_) std::rethrow_exception(error_);
  return head_is_all_ ? 0 : source_->read(out);
}

}  // namespace tokenloom
