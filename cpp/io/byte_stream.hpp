#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <string_view>

#include "tokenloom/buffer.hpp"

namespace tokenloom {

// Bytes, front to back. Used by one thread at a time. Its errors give the cause but not the file.
class ByteStream {
 public:
  virtual ~ByteStream() = default;

  // Fills the start of `out`, which is not empty, and returns the count: 0 only at the end.
  virtual size_t read(std::span<char> out) = 0;

  // Reads and drops bytes. Throws DataError if there are fewer.
  void skip(uint64_t count);
};

// A stream whose first bytes can be looked at before they are read.
class PeekedStream : public ByteStream {
 public:
  // A DataError met while peeking waits until the bytes before it have been read.
  PeekedStream(std::unique_ptr<ByteStream> source, size_t head_size);

  // Lasts until the first read().
  std::string_view head() const { return {head_.data(), head_.size()}; }
  bool head_is_all() const { return head_is_all_; }
  size_t read(std::span<char> out) override;

 private:
  std::unique_ptr<ByteStream> source_;
  Buffer<char> head_;
  size_t served_ = 0;
  bool head_is_all_ = false;
  std::exception_ptr error_;
};

}  // namespace tokenloom
