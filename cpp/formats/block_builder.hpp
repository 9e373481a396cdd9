#pragma once

#include <deque>
#include <memory>
#include <utility>

#include "io/buffer_pool.hpp"
#include "tokenloom/record.hpp"

namespace tokenloom {

// Copies records into blocks, each of which holds at most twice the memory that its records need.
class BlockBuilder {
 public:
  explicit BlockBuilder(std::shared_ptr<BufferPool> pool) : pool_(std::move(pool)) {}

  void add(RawRecord record);
  void add(std::string_view bytes, RawRecord::Kind kind) { add({bytes, kind, 0, {}}); }
  // Hands over every record added so far.
  std::deque<RecordBlock> finish();

 private:
  void close_block();

  std::shared_ptr<BufferPool> pool_;
  std::shared_ptr<Buffer<char>> buffer_;
  std::vector<RawRecord> records_;
  std::deque<RecordBlock> blocks_;
};

// Why a record longer than `limit` bytes is refused.
std::string record_limit_message(uint64_t limit);

}  // namespace tokenloom
