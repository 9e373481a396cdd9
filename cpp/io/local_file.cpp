#include "io/local_file.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <tuple>

#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

std::atomic<uint64_t> kept_descriptors;

bool may_keep_another() {
  rlimit limit{};
  return ::getrlimit(RLIMIT_NOFILE, &limit) == 0 && kept_descriptors < limit.rlim_cur / 4;
}

[[noreturn]] void fail_with_errno() {
  const int cause = errno;
  throw DataError("the file cannot be read: " + std::generic_category().message(cause) +
                  (cause == EMFILE ? "; raise the limit with `ulimit -n`" : ""));
}

}  // namespace

Descriptor::Descriptor(const std::string& path) : number_(::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (number_ < 0) fail_with_errno();
}

Descriptor::~Descriptor() { ::close(number_); }

void Descriptor::read_at(uint64_t offset, std::span<char> out, uint64_t file_size) const {
  constexpr size_t kLargestRead = 1 << 30;  // macOS refuses 2 GiB.
  constexpr size_t kSmallRead = 16 << 10;
  const bool is_small = out.size() < kSmallRead && offset + out.size() < file_size;
  while (!out.empty()) {
    const ssize_t got =
        ::pread(number_, out.data(), std::min(out.size(), kLargestRead), static_cast<off_t>(offset));
    if (got == 0) break;
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) fail_with_errno();
    offset += static_cast<uint64_t>(got);
    out = out.subspan(static_cast<size_t>(got));
  }
  // Checking the size would double the cost of a small read. A larger one, or the last, will notice.
  if (is_small && out.empty()) return;
  struct stat status{};
  if (::fstat(number_, &status) != 0) fail_with_errno();
  if (static_cast<uint64_t>(status.st_size) != file_size) {
    throw DataError("the file has changed from " + std::to_string(file_size) + " to " +
                    std::to_string(status.st_size) +
                    " bytes since it was listed; start again once it is complete");
  }
  if (!out.empty()) throw DataError("the file was cut short while it was being read");
}

LocalFile::~LocalFile() {
  if (const std::unique_ptr<const Descriptor> kept{kept_.load()}) --kept_descriptors;
}

void LocalFile::read_at(uint64_t offset, std::span<char> out) const {
  const Descriptor* kept = kept_.load();
  if (kept != nullptr) return kept->read_at(offset, out, size_);
  auto opened = std::make_unique<const Descriptor>(path_);
  opened->read_at(offset, out, size_);
  const bool was_all = out.size() == size_;
  if (keep_ == Keep::kOpen && !was_all && may_keep_another() &&
      kept_.compare_exchange_strong(kept, opened.get())) {
    ++kept_descriptors;
    std::ignore = opened.release();
  }
}

uint64_t local_file_size(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0) return static_cast<uint64_t>(status.st_size);
  const std::string cause = std::generic_category().message(errno);
  throw DataError(path + ": cannot read: " + cause);
}

std::string read_local_file(const std::string& path, uint64_t last_bytes) {
  const uint64_t size = local_file_size(path);
  std::string bytes(std::min(size, last_bytes), '\0');
  try {
    Descriptor(path).read_at(size - bytes.size(), bytes, size);
  } catch (const DataError& error) {
    throw DataError(path + ": " + error.what());
  }
  return bytes;
}

}  // namespace tokenloom
