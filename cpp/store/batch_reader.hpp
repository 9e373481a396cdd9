#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "io/local_file.hpp"
#include "store/kept_documents.hpp"
#include "store/store.hpp"
#include "tokenloom/buffer.hpp"
#include "tokenloom/token_id.hpp"

namespace tokenloom {

// How an output spells a document.
struct Framing {
  size_t id_bytes = 4;
  std::vector<TokenId> prefix;
  std::vector<TokenId> suffix;
};

// Framed documents, back to back.
struct DocumentBatch {
  size_t id_bytes = 4;
  Buffer<char> ids;
  std::vector<IndexEntry> entries;  // `end` counts within the batch.

  uint64_t tokens() const { return ids.size() / id_bytes; }
  uint64_t begin(size_t row) const { return row == 0 ? 0 : entries[row - 1].end; }
  uint64_t length(size_t row) const { return entries[row].end - begin(row); }
};

// Copies documents out of a store with system calls. Through its mappings, a pass over a whole store would
// leave the whole store resident. Thread-safe.
class BatchReader {
 public:
  struct Place {
    size_t shard = 0;
    uint64_t begin = 0;
    IndexEntry entry;

    uint64_t length() const { return entry.end - begin; }
  };

  // With `kept`, documents go by its numbers.
  explicit BatchReader(std::shared_ptr<const Store> store, std::optional<KeptDocuments> kept = std::nullopt);

  const Store& store() const { return *store_; }
  // Both read neighbours with one call. Precondition: every document < store().size().
  std::vector<Place> find(std::span<const uint64_t> documents) const;
  DocumentBatch read(std::span<const Place> places, const Framing& framing) const;

 private:
  void read_at(size_t shard, uint64_t offset, std::span<char> out) const;

  std::shared_ptr<const Store> store_;
  std::optional<KeptDocuments> kept_;
  // Beside the store's shards.
  std::deque<LocalFile> files_;
  mutable std::vector<std::atomic<bool>> is_checked_;
};

}  // namespace tokenloom
