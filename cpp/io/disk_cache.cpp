#include "io/disk_cache.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <tuple>

#include "base/hash.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

struct Slot {
  uint64_t checksum;
  Page page;
};

// A set is its slots' keys, with 0 for a free one, and then the slots.
constexpr size_t kSlots = 31;
using Keys = std::array<uint64_t, kSlots>;
constexpr uint64_t kSetBytes = 64 << 10;
static_assert(sizeof(Keys) + kSlots * sizeof(Slot) <= kSetBytes);

uint64_t checksum_of(uint64_t key, const Page& page) { return hash_bytes({page.data(), page.size()}, key); }

off_t slot_offset(off_t set, size_t slot) {
  return set + static_cast<off_t>(sizeof(Keys) + slot * sizeof(Slot));
}

Keys read_keys(int descriptor, off_t set) {
  Keys keys{};
  std::ignore = ::pread(descriptor, keys.data(), sizeof keys, set);
  return keys;
}

size_t slot_of(const Keys& keys, uint64_t key) {
  return static_cast<size_t>(std::ranges::find(keys, key) - keys.begin());
}

}  // namespace

DiskCache::DiskCache(const std::string& path, uint64_t most_bytes)
    // Each set leaves a little to the file system's own records of a sparse file.
    : sets_(most_bytes / (kSetBytes + 256)),
      descriptor_(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) {
    const std::string cause = std::generic_category().message(errno);
    throw DataError(path + ": the cache cannot be opened: " + cause + ". Give it another path.");
  }
  const auto size = static_cast<off_t>(sets_ * kSetBytes);
  if (::lseek(descriptor_, 0, SEEK_END) > size) std::ignore = ::ftruncate(descriptor_, size);
}

DiskCache::~DiskCache() { ::close(descriptor_); }

bool DiskCache::read(uint64_t key, Page& page) const {
  if (sets_ == 0) return false;
  const auto set = static_cast<off_t>(key % sets_ * kSetBytes);
  const size_t number = slot_of(read_keys(descriptor_, set), key);
  Slot slot;
  if (number == kSlots || ::pread(descriptor_, &slot, sizeof slot, slot_offset(set, number)) != sizeof slot)
    return false;
  page = slot.page;
  return slot.checksum == checksum_of(key, page);
}

void DiskCache::write(uint64_t key, const Page& page) const {
  if (sets_ == 0) return;
  const auto set = static_cast<off_t>(key % sets_ * kSetBytes);
  const Keys keys = read_keys(descriptor_, set);
  size_t number = slot_of(keys, key);
  if (number == kSlots) number = slot_of(keys, 0);
  if (number == kSlots) number = hash_values(key) % kSlots;
  const Slot slot{checksum_of(key, page), page};
  if (::pwrite(descriptor_, &slot, sizeof slot, slot_offset(set, number)) != sizeof slot) return;
  std::ignore = ::pwrite(descriptor_, &key, sizeof key, set + static_cast<off_t>(number * sizeof key));
}

}  // namespace tokenloom
