#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>

namespace tokenloom {

// The unit in which remote files are fetched and kept. It is small, since a row is a few kilobytes at a
// random place.
using Page = std::array<char, 2048>;

// A cache of pages in one file of bounded size, which any number of processes use at once, with no lock.
//
// A key chooses one set of slots, and a page that finds its set full takes another's place. Each slot has a
// checksum of its key and page, so one that is half written, damaged or another key's only counts as absent.
class DiskCache {
 public:
  // Throws DataError if the file cannot be opened. One that is larger than `most_bytes` is cut.
  DiskCache(const std::string& path, uint64_t most_bytes);
  DiskCache(const DiskCache&) = delete;
  DiskCache& operator=(const DiskCache&) = delete;
  ~DiskCache();

  bool read(uint64_t key, Page& page) const;
  // On a full disk the page is not kept.
  void write(uint64_t key, const Page& page) const;

 private:
  uint64_t sets_;
  int descriptor_;
};

}  // namespace tokenloom
