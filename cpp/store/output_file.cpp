#include "store/output_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>
#include <utility>

#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

constexpr size_t kMaxCallBytes = size_t{1} << 30;  // macOS refuses 2 GiB.

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  // A task that was given up for lost may still be writing the same file from another machine.
  do {
    temporary_path_ = path_ + "." + std::to_string(std::random_device()()) + ".tmp";
    descriptor_ = ::open(temporary_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (descriptor_ < 0 && errno == EEXIST);
  if (descriptor_ < 0) fail();
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!published_) ::unlink(temporary_path_.c_str());
}

void OutputFile::append(std::string_view bytes) {
  write_at(size_, bytes);
  size_ += bytes.size();
  // Starting the disk now leaves sync() little to wait for. Whole megabytes only, since writing to a page
  // that is on its way out can block.
  const uint64_t whole = size_ >> 20 << 20;
  if (whole > sent_to_disk_) {
#ifdef __linux__
    ::sync_file_range(descriptor_, static_cast<off_t>(sent_to_disk_),
                      static_cast<off_t>(whole - sent_to_disk_), SYNC_FILE_RANGE_WRITE);
#endif
    sent_to_disk_ = whole;
  }
}

void OutputFile::write_at(uint64_t offset, std::string_view bytes) {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count =
        ::pwrite(descriptor_, bytes.data() + done, std::min(bytes.size() - done, kMaxCallBytes),
                 static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) fail();
    if (count > 0) done += static_cast<size_t>(count);
  }
}

void OutputFile::sync() {
  // EINVAL: this file system has nothing to sync.
  if (::fsync(descriptor_) != 0 && errno != EINVAL) fail();
}

void OutputFile::publish() {
  // A network file system may report a full disk only now.
  if (::close(std::exchange(descriptor_, -1)) != 0) fail();
  if (::rename(temporary_path_.c_str(), path_.c_str()) != 0) fail();
  published_ = true;
}

void OutputFile::fail() const {
  const int cause = errno;
  std::string message = path_ + ": cannot write: " + std::generic_category().message(cause) + ".";
  if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG) {
    message += " The disk is full or a limit was reached. Make room and run the same command again.";
  }
  throw DataError(message);
}

}  // namespace tokenloom
