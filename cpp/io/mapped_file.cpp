#include "io/mapped_file.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <chrono>
#include <mutex>
#include <unordered_set>
#include <utility>

#include "tokenloom/error.hpp"

namespace tokenloom {

// The files that are mapped now. Its lock also guards their mapping and releasing.
class MappedFile::Cache {
 public:
  // It is never destroyed, since threads may still read while the process exits.
  static Cache& instance() {
    static Cache* const cache = [] {
      const auto unlock = [] { instance().mutex_.unlock(); };
      pthread_atfork([] { instance().mutex_.lock(); }, unlock, unlock);
      return new Cache();
    }();
    return *cache;
  }

  void add(const MappedFile& file) {
    const std::lock_guard lock(mutex_);
    if (is_mapped(file.version_)) return;
    release_idle();
    if (files_.size() < kMostMappedFiles && file.map()) files_.insert(&file);
  }

  void remove(const MappedFile& file) {
    const std::lock_guard lock(mutex_);
    if (files_.erase(&file) > 0) file.unmap();
  }

 private:
  static constexpr std::chrono::seconds kIdleTime{2};

  void release_idle() {
    const auto now = std::chrono::steady_clock::now();
    if (now - last_sweep_ < kIdleTime) return;
    last_sweep_ = now;
    std::erase_if(files_, [](const MappedFile* file) {
      const bool is_idle = !file->was_viewed_.exchange(false);
      if (is_idle) file->unmap();
      return is_idle;
    });
  }

  std::mutex mutex_;
  std::unordered_set<const MappedFile*> files_;
  std::chrono::steady_clock::time_point last_sweep_;
};

MappedFile::MappedFile(std::string path, uint64_t size, std::string tail, Access access)
    : size_(size), tail_(std::move(tail)), path_(std::move(path)), access_(access) {
  if (can_be_mapped()) tail_.copy(short_tail_.data(), kTailBytes, tail_.size() - kTailBytes);
}

MappedFile::~MappedFile() {
  if (range_.data == nullptr) return;
  Cache::instance().remove(*this);
  ::munmap(range_.data, range_.size);
}

void MappedFile::check_tail(const Descriptor& file) const {
  std::string found(tail_.size(), '\0');
  file.read_at(size_ - found.size(), found, size_);
  if (found != tail_) throw DataError("its last bytes are not those that it was listed with");
}

void MappedFile::read_at(uint64_t offset, std::span<char> out) const {
  const Descriptor file(path_);
  file.read_at(offset, out, size_);
  check_tail(file);
}

// Returns false if the system has no room for the mapping.
bool MappedFile::map() const {
  const Descriptor file(path_);
  check_tail(file);
  BusErrorGuard::install_handler();
  if (range_.data == nullptr) {
    // Whole huge pages leave no gaps, so the kernel counts released neighbours as one mapping.
    constexpr uint64_t kHugePage = 2 << 20;
    const uint64_t room = size_ < kHugePage ? size_ : (size_ + kHugePage - 1) / kHugePage * kHugePage;
    void* reserved = ::mmap(nullptr, room, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (reserved == MAP_FAILED) return false;
    range_.data = static_cast<char*>(reserved);
    range_.size = room;
  }
  if (::mmap(range_.data, range_.size, PROT_READ, MAP_FIXED | MAP_SHARED, file.number(), 0) == MAP_FAILED) {
    range_.replace_with_zeros();  // A failure may leave a hole, which another mapping could take.
    return false;
  }
  if (access_ == Access::kRandom) ::madvise(range_.data, range_.size, MADV_RANDOM);
  was_viewed_ = true;
  ++version_;
  return true;
}

void MappedFile::unmap() const {
  ++version_;
  range_.replace_with_zeros();
}

void MappedFile::release() const {
  if (is_mapped(version_)) Cache::instance().remove(*this);
}

// Returns whether `visit` saw the file's bytes.
inline bool MappedFile::view_in_place(uint64_t offset, BytesVisitor visit) const {
  const uint64_t version = version_.load(std::memory_order_acquire);
  if (!is_mapped(version)) return false;
  if (!was_viewed_.load(std::memory_order_relaxed)) was_viewed_.store(true, std::memory_order_relaxed);
  const BusErrorGuard guard(range_);
  visit(range_.data + offset);
  const bool has_tail = std::memcmp(range_.data + size_ - kTailBytes, short_tail_.data(), kTailBytes) == 0;
#ifndef __SANITIZE_THREAD__  // It does not model fences, and GCC says so.
  std::atomic_thread_fence(std::memory_order_acquire);
#endif
  return has_tail && version_.load() == version && !range_.has_faulted.load();
}

void MappedFile::view(uint64_t offset, size_t size, BytesVisitor visit) const {
  if (view_in_place(offset, visit)) return;
  if (!range_.has_faulted && can_be_mapped()) Cache::instance().add(*this);
  // If the file has changed, the system call says how.
  if (!view_in_place(offset, visit)) view_copy(offset, size, visit);
}

void MappedFile::prefetch(uint64_t offset, size_t size) const {
  constexpr size_t kCacheLine = 64;
  if (!is_mapped(version_.load(std::memory_order_acquire))) return;
  for (uint64_t at = offset / kCacheLine * kCacheLine; at < offset + size; at += kCacheLine) {
    __builtin_prefetch(range_.data + at);
    __asm__ volatile("");  // GCC removes a loop that only prefetches.
  }
}

std::unique_ptr<const RandomAccessFile> map_local_file(const std::string& path, MappedFile::Access access) {
  constexpr uint64_t kTailBytes = 64;
  const uint64_t size = local_file_size(path);
  return std::make_unique<const MappedFile>(path, size, read_local_file(path, kTailBytes), access);
}

}  // namespace tokenloom
