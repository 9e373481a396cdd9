#pragma once

#include <atomic>
#include <string>

#include "io/random_access_file.hpp"

namespace tokenloom {

// An open file's descriptor, for reading. Throws DataError, with the cause but not the path.
class Descriptor {
 public:
  explicit Descriptor(const std::string& path);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int number() const { return number_; }
  // Fills `out`. Throws DataError unless the file has `file_size` bytes afterwards.
  void read_at(uint64_t offset, std::span<char> out, uint64_t file_size) const;

 private:
  int number_;
};

// A file on a local or mounted disk, read with system calls, so that what was read does not stay resident.
// Making one opens nothing. Each read checks that the file still has the size that it was listed with.
class LocalFile final : public RandomAccessFile {
 public:
  // Whether the descriptor stays open between reads. All files together keep at most a quarter of the
  // process's limit: the others open and close theirs for each read.
  enum class Keep : uint8_t { kClosed, kOpen };

  LocalFile(std::string path, uint64_t size, Keep keep) : path_(std::move(path)), size_(size), keep_(keep) {}
  ~LocalFile() override;

  uint64_t size() const override { return size_; }
  void read_at(uint64_t offset, std::span<char> out) const override;

 private:
  std::string path_;
  uint64_t size_;
  Keep keep_;
  mutable std::atomic<const Descriptor*> kept_ = nullptr;
};

// Both throw DataError, naming the path.
uint64_t local_file_size(const std::string& path);
// The whole file, or its last bytes.
std::string read_local_file(const std::string& path, uint64_t last_bytes = UINT64_MAX);

}  // namespace tokenloom
