#pragma once

#include <array>
#include <atomic>
#include <string>

#include "io/bus_error.hpp"
#include "io/local_file.hpp"

namespace tokenloom {

// A local file that is viewed through a mapping. Making one opens nothing, and it holds no descriptor.
//
// A process maps at most kMostMappedFiles at a time, and reads the others with system calls. Whenever it maps
// one, it releases those that have lain idle. Viewing takes no lock: a released file keeps its addresses,
// with zeros in its place, and a view that overlapped a release is made again.
class MappedFile final : public RandomAccessFile {
 public:
  static constexpr size_t kMostMappedFiles = 8192;  // Linux allows 65,530 mappings in all.

  enum class Access : uint8_t { kDefault, kRandom };

  // Every read checks that the file still ends with `tail`, which notices a file that was cut short or
  // overwritten with another. Its time of change would not do, since `touch` changes that too.
  MappedFile(std::string path, uint64_t size, std::string tail, Access access);
  ~MappedFile() override;

  uint64_t size() const override { return size_; }
  void read_at(uint64_t offset, std::span<char> out) const override;
  void view(uint64_t offset, size_t size, BytesVisitor visit) const override;
  void prefetch(uint64_t offset, size_t size) const override;
  void release() const override;

 private:
  class Cache;

  // Views compare only this much of the tail: a fixed size takes a few instructions.
  static constexpr size_t kTailBytes = 32;

  bool can_be_mapped() const { return tail_.size() >= kTailBytes; }
  static bool is_mapped(uint64_t version) { return version % 2 == 1; }
  bool view_in_place(uint64_t offset, BytesVisitor visit) const;
  void check_tail(const Descriptor& file) const;
  bool map() const;
  void unmap() const;

  mutable std::atomic<uint64_t> version_ = 0;  // Counts mappings and releases.
  mutable std::atomic<bool> was_viewed_ = false;
  mutable MappedRange range_;
  uint64_t size_;
  std::array<char, kTailBytes> short_tail_{};
  std::string tail_;
  std::string path_;
  Access access_;
};

// For a file that nothing describes, so that its present size and last bytes stand for it. Errors name it.
std::unique_ptr<const RandomAccessFile> map_local_file(const std::string& path, MappedFile::Access access);

}  // namespace tokenloom
