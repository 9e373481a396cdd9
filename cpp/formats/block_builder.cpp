#include "formats/block_builder.hpp"

namespace tokenloom {

void BlockBuilder::add(RawRecord record) {
  if (buffer_ && buffer_->size() + record.bytes.size() > buffer_->capacity()) close_block();
  if (!buffer_)
    buffer_ =
        record.bytes.size() > pool_->block_bytes() ? pool_->take_exactly(record.bytes.size()) : pool_->take();
  buffer_->append(record.bytes);
  record.bytes = {buffer_->end() - record.bytes.size(), record.bytes.size()};
  records_.push_back(record);
}

void BlockBuilder::close_block() {
  std::shared_ptr<Buffer<char>> buffer = std::exchange(buffer_, nullptr);
  if (buffer->size() < buffer->capacity() / 2) {
    auto exact = pool_->take_exactly(buffer->size() + 1);  // Never null, even if every record is empty.
    exact->append(*buffer);
    for (RawRecord& record : records_) {
      record.bytes = {exact->data() + (record.bytes.data() - buffer->data()), record.bytes.size()};
    }
    buffer = std::move(exact);
  }
  blocks_.push_back({std::move(buffer), std::exchange(records_, {})});
}

std::deque<RecordBlock> BlockBuilder::finish() {
  if (buffer_) close_block();
  return std::exchange(blocks_, {});
}

std::string record_limit_message(uint64_t limit) {
  const bool whole_mebibytes = limit % (1 << 20) == 0;
  return "the record is longer than the limit of " +
         (whole_mebibytes ? std::to_string(limit >> 20) + " MiB" : std::to_string(limit) + " bytes") +
         "; check the file's `format`, or raise `max_record_bytes`";
}

}  // namespace tokenloom
