#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash.hpp"
#include "store/output_file.hpp"

// Version 1 of a shard, as docs/store-format.md describes it: ids, padding, index, footer. It is final.
namespace tokenloom {

struct IndexEntry {
  uint64_t end = 0;  // Ids of the shard up to the end of this document.
  uint32_t text_bytes = 0;
  uint32_t origin = 0;  // Into the manifest's origins.
  uint64_t line = 0;    // Counted from that origin's first line.
  uint64_t text_hash = 0;
};

struct ShardFooter {
  std::array<char, 8> magic = {'T', 'O', 'K', 'N', 'L', 'O', 'O', 'M'};
  uint32_t version = 1;
  uint32_t id_bytes = 0;
  uint64_t documents = 0;
  uint64_t tokens = 0;
  uint64_t checksum = 0;  // Of every byte before it.

  bool operator==(const ShardFooter&) const = default;

  uint64_t index_offset() const { return (tokens * id_bytes + 63) / 64 * 64; }
  uint64_t offset() const { return index_offset() + documents * sizeof(IndexEntry); }
  uint64_t file_size() const { return offset() + sizeof(ShardFooter); }
};

static_assert(sizeof(IndexEntry) == 32 && sizeof(ShardFooter) == 40);

// The hash of the hashes of a file's blocks, so that it can be taken while the file streams by.
class Checksum {
 public:
  static constexpr size_t kBlockBytes = size_t{256} << 10;

  // Precondition: every earlier block was whole.
  void add(std::string_view blocks) {
    for (size_t at = 0; at < blocks.size(); at += kBlockBytes) {
      hashes_.push_back(hash_bytes(blocks.substr(at, kBlockBytes)));
    }
  }
  uint64_t value() const { return hash_bytes(bytes_of(std::span(hashes_))); }

 private:
  std::vector<uint64_t> hashes_;
};

}  // namespace tokenloom
