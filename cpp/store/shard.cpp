#include "store/shard.hpp"

#include <cstddef>

#include "io/local_file.hpp"

namespace tokenloom {

std::shared_ptr<const RandomAccessFile> Shard::open(MappedFile::Access access) const {
  return remote ? remote : std::make_shared<const MappedFile>(path, footer.file_size(), tail(), access);
}

void Shard::reject(std::string_view cause) const {
  throw DataError(path + ": the shard is damaged or was replaced: " + std::string(cause) +
                  ". Copy the store again, or make it again with --overwrite.");
}

void Shard::check_size() const {
  // Keeps every size that is computed from a manifest's counts far from overflow.
  constexpr uint64_t kMaxCount = uint64_t{1} << 56;
  const uint64_t size = remote ? remote->size() : local_file_size(path);
  if (footer.documents > kMaxCount || footer.tokens > kMaxCount || size != footer.file_size()) {
    reject("it has " + std::to_string(size) + " bytes, not " + std::to_string(footer.file_size()));
  }
}

void Shard::check_footer(const RandomAccessFile& file) const {
  ShardFooter found;
  naming_errors([&] { file.read_at(footer.offset(), writable_bytes(std::span(&found, 1))); });
  if (found != footer) reject("its footer differs from the manifest");
}

void Shard::verify() const {
  check_size();
  const LocalFile local(path, footer.file_size(), LocalFile::Keep::kOpen);
  const RandomAccessFile& file = remote ? *remote : local;
  const uint64_t step = Checksum::kBlockBytes * (remote ? 32 : 1);
  check_footer(file);
  const uint64_t covered = footer.offset() + offsetof(ShardFooter, checksum);
  Checksum checksum;
  Buffer<char> block;
  for (uint64_t at = 0; at < covered; at += block.size()) {
    block.resize(std::min<uint64_t>(covered - at, step));
    naming_errors([&] { file.read_at(at, block); });
    checksum.add({block.data(), block.size()});
  }
  if (checksum.value() != footer.checksum) reject("its checksum is wrong");
}

}  // namespace tokenloom
