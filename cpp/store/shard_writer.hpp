#pragma once

#include <string>

#include "store/id_packing.hpp"
#include "store/output_file.hpp"
#include "store/shard_format.hpp"
#include "tokenloom/buffer.hpp"

namespace tokenloom {

// Streams one shard to disk. Only its index is kept in memory.
class ShardWriter {
 public:
  ShardWriter(std::string path, size_t id_bytes, uint32_t version = 1);

  uint64_t documents() const { return footer_.documents; }

  // Fills in `entry.end`.
  void add(PackedIds ids, IndexEntry entry);
  // Writes the rest. The shard takes its name once the caller has synced and published file().
  ShardFooter finish();
  OutputFile& file() { return file_; }

 private:
  void append(std::string_view bytes);
  void flush_whole_blocks();

  OutputFile file_;
  ShardFooter footer_;
  Checksum checksum_;
  Buffer<char> pending_;
  Buffer<char> index_;
};

}  // namespace tokenloom
