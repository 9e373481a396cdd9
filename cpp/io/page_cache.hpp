#pragma once

#include <array>
#include <cstdint>
#include <list>
#include <mutex>
#include <span>
#include <unordered_map>

#include "io/disk_cache.hpp"

namespace tokenloom {

// The pages of remote files that were used last, in memory and, if a DiskCache is given, on disk too. A
// page's key stands for its content. Thread-safe.
class PageCache {
 public:
  PageCache(uint64_t memory_bytes, std::unique_ptr<const DiskCache> disk)
      : most_pages_(memory_bytes / sizeof(Page) + 1), disk_(std::move(disk)) {}

  // Fills `out` from `offset` of the page on, unless the page is absent.
  bool read(uint64_t key, size_t offset, std::span<char> out);
  void add(uint64_t key, const Page& page);
  // Empties the memory.
  void release();

 private:
  using Pages = std::list<std::pair<uint64_t, Page>>;

  void keep_in_memory(uint64_t key, const Page& page);

  const uint64_t most_pages_;
  const std::unique_ptr<const DiskCache> disk_;
  std::mutex mutex_;
  Pages pages_;  // The last used comes first.
  std::unordered_map<uint64_t, Pages::iterator> places_;
};

}  // namespace tokenloom
