#include "store/shard_writer.hpp"

#include <cstddef>

namespace tokenloom {

ShardWriter::ShardWriter(std::string path, size_t id_bytes, uint32_t version) : file_(std::move(path)) {
  footer_.version = version;
  footer_.id_bytes = static_cast<uint32_t>(id_bytes);
}

void ShardWriter::add(PackedIds ids, IndexEntry entry) {
  pack_ids(ids, footer_.id_bytes, pending_);
  entry.end = footer_.tokens += ids.size;
  index_.append(bytes_of(std::span(&entry, 1)).substr(0, footer_.entry_bytes()));
  ++footer_.documents;
  flush_whole_blocks();
}

ShardFooter ShardWriter::finish() {
  append(std::string(footer_.index_offset() - footer_.tokens * footer_.id_bytes, '\0'));
  append({index_.data(), index_.size()});
  index_ = {};
  append(bytes_of(std::span(&footer_, 1)).substr(0, offsetof(ShardFooter, checksum)));
  checksum_.add({pending_.data(), pending_.size()});
  footer_.checksum = checksum_.value();
  pending_.append(bytes_of(std::span(&footer_.checksum, 1)));
  file_.append({pending_.data(), pending_.size()});
  pending_ = {};
  return footer_;
}

void ShardWriter::append(std::string_view bytes) {
  for (size_t at = 0; at < bytes.size(); at += Checksum::kBlockBytes) {
    pending_.append(bytes.substr(at, Checksum::kBlockBytes));
    flush_whole_blocks();
  }
}

void ShardWriter::flush_whole_blocks() {
  const size_t rest = pending_.size() % Checksum::kBlockBytes;
  const std::string_view blocks(pending_.data(), pending_.size() - rest);
  if (blocks.empty()) return;
  checksum_.add(blocks);
  file_.append(blocks);
  std::memcpy(pending_.data(), blocks.data() + blocks.size(), rest);
  pending_.resize(rest);
}

}  // namespace tokenloom
