#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "store/shard.hpp"
#include "store/token_documents.hpp"

namespace tokenloom {

// What an index entry's origin stands for.
struct FileStretch {
  std::string name;
  uint64_t first_line = 0;  // Lines of the file before it.
};

// A token store. Making one checks the shards' sizes; each is opened when it is first used.
class Store final : public TokenDocuments {
 public:
  Store(std::string name, size_t id_bytes, std::vector<Shard> shards, std::vector<FileStretch> origins,
        MappedFile::Access access, ValidIds valid = {});

  uint64_t size() const override { return first_documents_.back(); }
  uint64_t token_count() const override { return token_count_; }
  size_t id_bytes() const override { return id_bytes_; }
  StoredDocument document(uint64_t index) const override;
  void prefetch_document(uint64_t index) const override;
  uint64_t text_hash(uint64_t index) const override;
  uint64_t prompt_hash(uint64_t index) const override;
  std::string locate(uint64_t index) const override;
  void prefetch_ids(IdPlace from, uint64_t count) const override;
  void release() const override;
  std::vector<FileStart> file_starts() const override;
  bool is_remote() const override { return is_remote_; }
  void fetch_ids(IdPlace from, uint64_t count) const override;
  void fetch_index(uint64_t first_document, uint64_t count) const override;

  const std::vector<Shard>& shards() const { return shards_; }
  // Precondition: index < size().
  size_t shard_of(uint64_t index) const;
  uint64_t first_document(size_t shard) const { return first_documents_[shard]; }

 private:
  // A document's entry, and where the one before it ends.
  struct IndexRow {
    uint64_t begin = 0;
    IndexEntry entry;
  };

  bool keeps_loss() const override { return keeps_loss_; }
  void view_ids(IdPlace from, uint64_t count, BytesVisitor visit) const override;
  [[noreturn]] void reject_id(IdPlace place, const std::string& fault) const override;
  IndexRow index_row(size_t shard, uint64_t index) const;
  bool is_starting() const;

  std::string name_;
  size_t id_bytes_;
  std::vector<Shard> shards_;
  std::vector<std::shared_ptr<const RandomAccessFile>> files_;  // Beside `shards_`.
  bool is_remote_ = false;
  std::vector<FileStretch> origins_;
  std::vector<uint64_t> first_documents_ = {0};
  uint64_t token_count_ = 0;
  bool keeps_loss_ = false;
  mutable std::atomic<int> unmapped_lookups_ = 0;  // Still to be made with a system call.
};

}  // namespace tokenloom
