#include "io/local_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

[[noreturn]] void fail_with_errno() {
  const int cause = errno;
  const char* fix = cause == EMFILE
                        ? ". Each source keeps up to four open in each lane: raise the limit with `ulimit -n`"
                        : "";
  throw DataError("the file cannot be read: " + std::generic_category().message(cause) + fix);
}

class LocalFile : public ByteStream {
 public:
  LocalFile(const std::string& path, uint64_t size, uint64_t offset)
      : descriptor_(::open(path.c_str(), O_RDONLY | O_CLOEXEC)), size_(size), offset_(offset) {
    if (descriptor_ < 0) fail_with_errno();
  }
  LocalFile(const LocalFile&) = delete;
  LocalFile& operator=(const LocalFile&) = delete;
  ~LocalFile() override { ::close(descriptor_); }

  void check_size() const {
    struct stat status{};
    if (::fstat(descriptor_, &status) != 0) fail_with_errno();
    if (static_cast<uint64_t>(status.st_size) == size_) return;
    throw DataError("the file has changed from " + std::to_string(size_) + " to " +
                    std::to_string(status.st_size) +
                    " bytes since it was listed; start again once it is complete");
  }

  size_t read(std::span<char> out) override {
    if (offset_ >= size_) return 0;
    constexpr uint64_t kLargestRead = 1 << 30;  // macOS refuses 2 GiB.
    const auto wanted = static_cast<size_t>(std::min<uint64_t>({out.size(), size_ - offset_, kLargestRead}));
    ssize_t got = 0;
    while ((got = ::pread(descriptor_, out.data(), wanted, static_cast<off_t>(offset_))) < 0) {
      if (errno != EINTR) fail_with_errno();
    }
    if (got == 0) throw DataError("the file was cut short while it was being read");
    offset_ += static_cast<uint64_t>(got);
    return static_cast<size_t>(got);
  }

 private:
  int descriptor_;
  uint64_t size_;
  uint64_t offset_;
};

}  // namespace

std::unique_ptr<ByteStream> open_local_file(const std::string& path, uint64_t size, uint64_t offset) {
  auto file = std::make_unique<LocalFile>(path, size, offset);
  file->check_size();
  return file;
}

}  // namespace tokenloom
