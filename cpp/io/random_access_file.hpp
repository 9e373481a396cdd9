#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "io/byte_stream.hpp"

namespace tokenloom {

// The bytes of a file that must not change, wherever it lies. Thread-safe. Its errors give the cause but not
// the file, which its users name in their own terms.
class RandomAccessFile {
 public:
  virtual ~RandomAccessFile() = default;

  virtual uint64_t size() const = 0;
  // Fills `out`. Throws DataError if it cannot, or if the file turns out to have changed.
  // Precondition: the range lies within size().
  virtual void read_at(uint64_t offset, std::span<char> out) const = 0;
};

// Reads a file from `offset` to its end.
std::unique_ptr<ByteStream> stream_from(std::shared_ptr<const RandomAccessFile> file, uint64_t offset);

}  // namespace tokenloom
