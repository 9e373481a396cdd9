#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace tokenloom {

template <typename T>
std::string_view bytes_of(std::span<T> items) {
  return {reinterpret_cast<const char*>(items.data()), items.size_bytes()};
}

// A file that appears under its name whole or not at all. It is written under a name that no other writer
// uses, and removed unless it is published. Every failure is a DataError.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  uint64_t size() const { return size_; }
  void append(std::string_view bytes);
  // Does not move the place where append() writes.
  void write_at(uint64_t offset, std::string_view bytes);
  // Waits until the bytes are on the disk.
  void sync();
  void publish();

 private:
  [[noreturn]] void fail() const;

  std::string path_;
  std::string temporary_path_;
  int descriptor_ = -1;
  uint64_t size_ = 0;
  uint64_t sent_to_disk_ = 0;
  bool published_ = false;
};

}  // namespace tokenloom
