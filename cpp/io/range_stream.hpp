#pragma once

#include <deque>

#include "io/random_access_file.hpp"

namespace tokenloom {

struct FileRange {
  uint64_t begin = 0;
  uint64_t end = 0;
};

// Ranges of one file, joined. Knowing them ahead lets a download run on from one to the next.
class RangeStream : public ByteStream {
 public:
  // Precondition: the earlier ones have been read to their end, and these lie within the file.
  virtual void go_through(std::deque<FileRange> ranges) = 0;
};

std::unique_ptr<RangeStream> ranges_of(std::shared_ptr<const RandomAccessFile> file);

}  // namespace tokenloom
