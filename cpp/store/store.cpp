#include "store/store.hpp"

#include <cstddef>
#include <memory>

#include "tokenloom/buffer.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

// Keeps every size that is computed from a manifest's counts far from overflow.
constexpr uint64_t kMaxCount = uint64_t{1} << 56;

// Where the page cache holds a file in large pages, one lookup makes up to 2 MiB of it resident. The first
// random lookups in a large index are therefore read, so that a short run stays small.
constexpr uint64_t kLargeIndexBytes = uint64_t{64} << 20;
constexpr int kUnmappedLookups = 2048;

struct Span {
  uint64_t begin = 0;
  IndexEntry entry;
};

[[gnu::noinline]] Span read_span(const Shard& shard, uint64_t row) {
  const ReadableFile file(shard.path);
  shard.check(file);
  const uint64_t offset = shard.footer.index_offset() + row * sizeof(IndexEntry);
  Span span;
  if (row > 0) file.read_at(offset - sizeof(IndexEntry), &span.begin, sizeof span.begin);
  file.read_at(offset, &span.entry, sizeof span.entry);
  return span;
}

}  // namespace

void Shard::reject(std::string_view cause) const {
  throw DataError(path + ": the shard is damaged or was replaced: " + std::string(cause) +
                  ". Copy the store again, or make it again with --overwrite.");
}

void Shard::check_size(uint64_t size) const {
  if (footer.documents > kMaxCount || footer.tokens > kMaxCount || size != footer.file_size()) {
    reject("it has " + std::to_string(size) + " bytes, not " + std::to_string(footer.file_size()));
  }
}

void Shard::check(const ReadableFile& file) const {
  check_size(file.size());
  ShardFooter found;
  file.read_at(footer.offset(), &found, sizeof found);
  if (found != footer) reject("its footer differs from the manifest");
}

void Shard::verify() const {
  const ReadableFile file(path);
  check(file);
  const uint64_t covered = footer.offset() + offsetof(ShardFooter, checksum);
  Checksum checksum;
  Buffer<char> block;
  for (uint64_t at = 0; at < covered; at += block.size()) {
    block.resize(std::min<uint64_t>(covered - at, Checksum::kBlockBytes));
    file.read_at(at, block.data(), block.size());
    checksum.add({block.data(), block.size()});
  }
  if (checksum.value() != footer.checksum) reject("its checksum is wrong");
}

struct Store::Mapping {
  Mapping(const Shard& shard, MappedFile::Access access) : file(shard.path, access) {
    shard.check_size(file.bytes().size());
    shard.check(
        ReadableFile(shard.path));  // Not through the mapping, which would make the footer's page resident.
    index = reinterpret_cast<const IndexEntry*>(file.bytes().data() + shard.footer.index_offset());
  }

  MappedFile file;
  const IndexEntry* index = nullptr;
};

Store::Store(std::string name, size_t id_bytes, std::vector<Shard> shards, std::vector<FileStretch> origins,
             MappedFile::Access access)
    : name_(std::move(name)),
      id_bytes_(id_bytes),
      shards_(std::move(shards)),
      origins_(std::move(origins)),
      access_(access),
      mappings_(shards_.size()) {
  if (id_bytes != 2 && id_bytes != 4) throw DataError(name_ + ": ids must have 2 or 4 bytes");
  for (Shard& shard : shards_) {
    shard.footer.id_bytes = static_cast<uint32_t>(id_bytes);
    shard.check_size(file_size(shard.path));
    first_documents_.push_back(first_documents_.back() + shard.footer.documents);
    token_count_ += shard.footer.tokens;
  }
  if (access == MappedFile::Access::kRandom &&
      first_documents_.back() * sizeof(IndexEntry) > kLargeIndexBytes) {
    unmapped_lookups_ = kUnmappedLookups;
  }
}

Store::~Store() {
  for (const auto& mapping : mappings_) delete mapping.load();
}

size_t Store::shard_of(uint64_t index) const {
  // Without branches, which shuffled indices would mispredict at every step.
  size_t shard = 0;
  for (size_t count = shards_.size(); count > 1;) {
    const size_t half = count / 2;
    shard += first_documents_[shard + half] <= index ? half : 0;
    count -= half;
  }
  return shard;
}

const Store::Mapping& Store::mapping(size_t shard) const {
  const Mapping* mapped = mappings_[shard].load(std::memory_order_acquire);
  return mapped != nullptr ? *mapped : map(shard);
}

[[gnu::noinline]] const Store::Mapping& Store::map(size_t shard) const {
  auto fresh = std::make_unique<const Mapping>(shards_[shard], access_);
  const Mapping* earlier = nullptr;
  return mappings_[shard].compare_exchange_strong(earlier, fresh.get()) ? *fresh.release() : *earlier;
}

bool Store::is_starting() const {
  return unmapped_lookups_.load(std::memory_order_relaxed) > 0 && unmapped_lookups_.fetch_sub(1) > 0;
}

StoredDocument Store::document(uint64_t index) const {
  const size_t shard = shard_of(index);
  const Mapping& mapped = mapping(shard);
  const uint64_t row = index - first_documents_[shard];
  const auto [begin, entry] = is_starting()
                                  ? read_span(shards_[shard], row)
                                  : Span{row == 0 ? 0 : mapped.index[row - 1].end, mapped.index[row]};
  shards_[shard].check_span(begin, entry.end);
  return {mapped.file.bytes().data() + begin * id_bytes_, entry.end - begin, entry.text_bytes};
}

uint64_t Store::text_hash(uint64_t index) const {
  const size_t shard = shard_of(index);
  return mapping(shard).index[index - first_documents_[shard]].text_hash;
}

std::string Store::locate(uint64_t index) const {
  const size_t shard = shard_of(index);
  const IndexEntry& entry = mapping(shard).index[index - first_documents_[shard]];
  std::string place = "document " + std::to_string(index) + " of " + name_;
  const size_t origin = size_t{entry.origin} + shards_[shard].first_origin;
  if (origin >= origins_.size()) return place;
  const uint64_t line = origins_[origin].first_line + entry.line + 1;
  return origins_[origin].name + ":" + std::to_string(line) + " (" + place + ")";
}

}  // namespace tokenloom
