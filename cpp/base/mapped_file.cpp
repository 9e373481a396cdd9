#include "base/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "tokenloom/error.hpp"

namespace tokenloom {

MappedFile::MappedFile(const std::string& path, Access access) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  struct stat status{};
  bool mapped = descriptor >= 0 && ::fstat(descriptor, &status) == 0;
  if (mapped && status.st_size > 0) {
    size_ = static_cast<size_t>(status.st_size);
    data_ = ::mmap(nullptr, size_, PROT_READ, MAP_SHARED, descriptor, 0);
    mapped = data_ != MAP_FAILED;
  }
  const int cause = errno;
  if (descriptor >= 0) ::close(descriptor);
  if (!mapped) throw DataError(path + ": cannot read: " + std::generic_category().message(cause));
  if (access == Access::kRandom && size_ > 0) ::madvise(data_, size_, MADV_RANDOM);
}

MappedFile::~MappedFile() {
  if (size_ > 0) ::munmap(data_, size_);
}

}  // namespace tokenloom
