#include "store/store.hpp"

namespace tokenloom {
namespace {

// Where the page cache holds a file in large pages, one lookup makes up to 2 MiB of it resident. The first
// random lookups in a large index are therefore read, so that a short run stays small.
constexpr uint64_t kLargeIndexBytes = uint64_t{64} << 20;
constexpr int kUnmappedLookups = 2048;

}  // namespace

Store::Store(std::string name, size_t id_bytes, std::vector<Shard> shards, std::vector<FileStretch> origins,
             MappedFile::Access access, ValidIds valid)
    : TokenDocuments(std::move(valid)),
      name_(std::move(name)),
      id_bytes_(id_bytes),
      shards_(std::move(shards)),
      origins_(std::move(origins)) {
  if (id_bytes != 2 && id_bytes != 4) throw DataError(name_ + ": ids must have 2 or 4 bytes");
  for (Shard& shard : shards_) {
    shard.footer.id_bytes = static_cast<uint32_t>(id_bytes);
    shard.check_size();
    is_remote_ |= shard.remote != nullptr;
    files_.push_back(shard.open(access));
    first_documents_.push_back(first_documents_.back() + shard.footer.documents);
    token_count_ += shard.footer.tokens;
    keeps_loss_ |= shard.footer.version >= kMaskedVersion;
  }
  if (keeps_loss_ && id_bytes != 4) throw DataError(name_ + ": ids with a loss mask must have 4 bytes");
  if (access == MappedFile::Access::kRandom &&
      first_documents_.back() * ShardFooter::kPlainEntryBytes > kLargeIndexBytes) {
    unmapped_lookups_ = kUnmappedLookups;
  }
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

bool Store::is_starting() const {
  return unmapped_lookups_.load(std::memory_order_relaxed) > 0 && !is_remote_ &&
         unmapped_lookups_.fetch_sub(1) > 0;
}

inline Store::IndexRow Store::index_row(size_t shard, uint64_t index) const {
  const uint64_t row = index - first_documents_[shard];
  const size_t earlier = row > 0 ? 1 : 0;
  const ShardFooter& footer = shards_[shard].footer;
  const uint64_t offset = footer.entry_offset(row - earlier);
  const size_t size = (earlier + 1) * footer.entry_bytes();
  IndexRow found;
  const auto take = [&found, &footer, earlier](const char* bytes) {
    found = {earlier > 0 ? footer.entry_at(bytes, 0).end : 0, footer.entry_at(bytes, earlier)};
  };
  const RandomAccessFile& file = *files_[shard];
  shards_[shard].naming_errors(
      [&] { is_starting() ? file.view_copy(offset, size, take) : file.view(offset, size, take); });
  return found;
}

StoredDocument Store::document(uint64_t index) const {
  const size_t shard = shard_of(index);
  const auto [begin, entry] = index_row(shard, index);
  shards_[shard].check_span(begin, entry.end);
  return {{index, shard, begin}, entry.end - begin, entry.text_bytes,
          entry.first_loss,      entry.flags,       entry.annotation};
}

void Store::prefetch_document(uint64_t index) const {
  const size_t shard = shard_of(index);
  const uint64_t row = index - first_documents_[shard];
  if (row == 0) return;
  const ShardFooter& footer = shards_[shard].footer;
  files_[shard]->prefetch(footer.entry_offset(row - 1), 2 * footer.entry_bytes());
}

uint64_t Store::text_hash(uint64_t index) const { return index_row(shard_of(index), index).entry.text_hash; }

uint64_t Store::prompt_hash(uint64_t index) const {
  return index_row(shard_of(index), index).entry.prompt_hash;
}

std::string Store::locate(uint64_t index) const {
  const size_t shard = shard_of(index);
  const IndexEntry entry = index_row(shard, index).entry;
  std::string place = "document " + std::to_string(index) + " of " + name_;
  const size_t origin = size_t{entry.origin} + shards_[shard].first_origin;
  if (origin >= origins_.size()) return place;
  const uint64_t line = origins_[origin].first_line + entry.line + 1;
  return origins_[origin].name + ":" + std::to_string(line) + " (" + place + ")";
}

void Store::view_ids(IdPlace from, uint64_t count, BytesVisitor visit) const {
  shards_[from.file].naming_errors(
      [&] { files_[from.file]->view(from.id * id_bytes_, count * id_bytes_, visit); });
}

void Store::prefetch_ids(IdPlace from, uint64_t count) const {
  files_[from.file]->prefetch(from.id * id_bytes_, count * id_bytes_);
}

void Store::fetch_ids(IdPlace from, uint64_t count) const {
  shards_[from.file].naming_errors([&] { files_[from.file]->fetch(from.id * id_bytes_, count * id_bytes_); });
}

void Store::fetch_index(uint64_t first_document, uint64_t count) const {
  const uint64_t end = first_document + count;
  for (uint64_t index = first_document; is_remote_ && index < end;) {
    const size_t shard = shard_of(index);
    const ShardFooter& footer = shards_[shard].footer;
    const uint64_t row = index - first_documents_[shard];
    index = std::min(end, first_documents_[shard + 1]);
    const uint64_t begin = footer.entry_offset(row > 0 ? row - 1 : 0);  // It says where the first begins.
    const uint64_t size = footer.entry_offset(index - first_documents_[shard]) - begin;
    shards_[shard].naming_errors([&] { files_[shard]->fetch(begin, size); });
  }
}

void Store::reject_id(IdPlace place, const std::string& fault) const {
  shards_[place.file].reject("document " + std::to_string(place.document) + " of the store " + fault);
}

std::vector<FileStart> Store::file_starts() const {
  std::vector<FileStart> starts(1);
  for (const Shard& shard : shards_) {
    starts.push_back(
        {starts.back().document + shard.footer.documents, starts.back().id + shard.footer.tokens});
  }
  return starts;
}

void Store::release() const {
  for (const auto& file : files_) file->release();
}

}  // namespace tokenloom
