#pragma once

#include <memory>
#include <string>

#include "io/mapped_file.hpp"
#include "store/shard_format.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom {

// A shard as its manifest lists it.
struct Shard {
  std::string path;
  ShardFooter footer;
  uint32_t first_origin = 0;  // Added to its entries' origins, where several stores are read as one.
  std::shared_ptr<const RandomAccessFile> remote = nullptr;  // If so, `path` is only for messages.

  std::string tail() const { return std::string(bytes_of(std::span(&footer, 1))); }
  // For reads at random. It opens nothing yet, and each read notices if the file is not the listed one.
  std::shared_ptr<const RandomAccessFile> open(MappedFile::Access access) const;
  // Runs `read`, and names the shard in the errors of its file.
  template <typename Read>
  void naming_errors(const Read& read) const {
    try {
      read();
    } catch (const DataError& error) {
      if (remote) throw DataError(path + ": " + error.what());  // The network may be at fault.
      reject(error.what());
    }
  }

  // Each throws DataError unless the file is the listed one. A remote file's size is checked as it is read.
  void check_size() const;
  void check_footer(const RandomAccessFile& file) const;
  void check_span(uint64_t begin, uint64_t end) const {
    if (begin > end || end > footer.tokens) reject("its index points outside its ids");
  }
  // Reads the whole file.
  void verify() const;
  [[noreturn]] void reject(std::string_view cause) const;
};

}  // namespace tokenloom
