#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "base/mapped_file.hpp"
#include "store/shard_format.hpp"
#include "store/token_documents.hpp"

namespace tokenloom {

// A shard as its manifest lists it.
struct Shard {
  std::string path;
  ShardFooter footer;
  uint32_t first_origin = 0;  // Added to its entries' origins, where several stores are read as one.

  // Each throws DataError unless the file is the listed one.
  void check_size(uint64_t size) const;
  void check(const ReadableFile& file) const;
  void check_span(uint64_t begin, uint64_t end) const {
    if (begin > end || end > footer.tokens) reject("its index points outside its ids");
  }
  // Reads the whole file.
  void verify() const;
  [[noreturn]] void reject(std::string_view cause) const;
};

// What an index entry's origin stands for.
struct FileStretch {
  std::string name;
  uint64_t first_line = 0;  // Lines of the file before it.
};

// A token store. Making one checks the shards' sizes; each is mapped when it is first used.
class Store final : public TokenDocuments {
 public:
  Store(std::string name, size_t id_bytes, std::vector<Shard> shards, std::vector<FileStretch> origins,
        MappedFile::Access access);
  ~Store() override;

  uint64_t size() const override { return first_documents_.back(); }
  uint64_t token_count() const override { return token_count_; }
  size_t id_bytes() const override { return id_bytes_; }
  StoredDocument document(uint64_t index) const override;
  uint64_t text_hash(uint64_t index) const override;
  std::string locate(uint64_t index) const override;

  const std::vector<Shard>& shards() const { return shards_; }
  // Precondition: index < size().
  size_t shard_of(uint64_t index) const;
  uint64_t first_document(size_t shard) const { return first_documents_[shard]; }

 private:
  struct Mapping;
  const Mapping& mapping(size_t shard) const;
  const Mapping& map(size_t shard) const;
  bool is_starting() const;

  std::string name_;
  size_t id_bytes_;
  std::vector<Shard> shards_;
  std::vector<FileStretch> origins_;
  MappedFile::Access access_;
  std::vector<uint64_t> first_documents_ = {0};
  uint64_t token_count_ = 0;
  mutable std::atomic<int> unmapped_lookups_ = 0;  // Still to be made with a system call.
  // No lock guards these, so a fork cannot leave one held.
  mutable std::vector<std::atomic<const Mapping*>> mappings_;
};

}  // namespace tokenloom
