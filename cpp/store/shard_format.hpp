#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash.hpp"
#include "store/output_file.hpp"
#include "tokenloom/annotation.hpp"

// A shard, as docs/store-format.md describes it: ids, padding, index, footer. Every version is final.
namespace tokenloom {

// Version 1 holds plain text. Version 2 holds a template's documents, with their loss masks.
constexpr uint32_t kMaskedVersion = 2;
// Version 3 adds each document's Annotation, which preference data needs.
constexpr uint32_t kAnnotatedVersion = 3;
// From version 2 on, it is set in each id that is not trained on, so that one read brings both the ids and
// their mask.
constexpr uint32_t kNoLossBit = uint32_t{1} << 31;

struct IndexEntry {
  enum Flag : uint32_t { kLacksBos = 1, kLacksEos = 2, kMasked = 4, kUnlabelled = 8, kPair = 16 };

  uint64_t end = 0;  // Ids of the shard up to the end of this document.
  uint32_t text_bytes = 0;
  uint32_t origin = 0;  // Into the manifest's origins.
  uint64_t line = 0;    // Counted from that origin's first line.
  uint64_t text_hash = 0;
  // A file of version 1 lacks the rest.
  uint64_t prompt_hash = 0;
  uint32_t first_loss = 0;  // As Document::first_loss.
  uint32_t flags = 0;
  Annotation annotation = {};  // Only version 3 has it.
};

struct ShardFooter {
  static constexpr size_t kPlainEntryBytes = 32;
  static constexpr size_t kMaskedEntryBytes = 48;

  std::array<char, 8> magic = {'T', 'O', 'K', 'N', 'L', 'O', 'O', 'M'};
  uint32_t version = 1;
  uint32_t id_bytes = 0;
  uint64_t documents = 0;
  uint64_t tokens = 0;
  uint64_t checksum = 0;  // Of every byte before it.

  bool operator==(const ShardFooter&) const = default;

  uint64_t index_offset() const { return (tokens * id_bytes + 63) / 64 * 64; }
  size_t entry_bytes() const {
    if (version == kAnnotatedVersion) return sizeof(IndexEntry);
    return version == kMaskedVersion ? kMaskedEntryBytes : kPlainEntryBytes;
  }
  uint64_t entry_offset(uint64_t row) const { return index_offset() + row * entry_bytes(); }
  uint64_t offset() const { return entry_offset(documents); }
  uint64_t file_size() const { return offset() + sizeof(ShardFooter); }

  // Entry `row` of some that lie back to back, as this shard's file spells them.
  IndexEntry entry_at(const char* entries, size_t row) const {
    IndexEntry entry;
    auto* into = reinterpret_cast<char*>(&entry);
    if (version == kAnnotatedVersion) {
      std::memcpy(into, entries + row * sizeof(IndexEntry), sizeof(IndexEntry));
    } else if (version == kMaskedVersion) {
      std::memcpy(into, entries + row * kMaskedEntryBytes, kMaskedEntryBytes);
    } else {
      std::memcpy(into, entries + row * kPlainEntryBytes, kPlainEntryBytes);
    }
    return entry;
  }
};

static_assert(sizeof(IndexEntry) == 56 && sizeof(ShardFooter) == 40);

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
