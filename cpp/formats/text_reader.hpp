#pragma once

#include <limits>

#include "formats/block_builder.hpp"
#include "formats/framer.hpp"
#include "io/byte_stream.hpp"

namespace tokenloom {

// The records of a text format. They point into the very buffers that were read into, where they can.
class TextReader : public RecordReader {
 public:
  static constexpr uint64_t kNoEnd = std::numeric_limits<uint64_t>::max();

  // Offsets count decoded bytes from the start of the file.
  struct Range {
    uint64_t origin = 0;          // The split's start, from which ReadPosition::offset counts.
    uint64_t offset = 0;          // Where `stream` stands.
    uint64_t end = kNoEnd;        // Records that start here or later belong to other splits.
    uint64_t text_size = kNoEnd;  // Where `stream` ends, if that is known.
    uint64_t line = 0;            // The lines of the split before the first one to read.
    bool starts_in_line = false;  // The first record follows the next line feed.
  };

  TextReader(std::string name, std::unique_ptr<ByteStream> stream, std::unique_ptr<Framer> framer,
             Range range, uint64_t max_record_bytes, std::shared_ptr<BufferPool> pool);

  bool read(RecordBlock& block) override;
  uint64_t line_count() const override { return range_.line; }

 private:
  void read_blocks();
  size_t next_buffer_size(size_t held) const;
  void fill(Buffer<char>& buffer);
  size_t frame_records(std::string_view text);
  size_t leave_line(std::string_view text);
  Frame refuse_long_record();
  void keep(const RawRecord& record, std::string_view text);
  void copy_kept();

  std::string name_;
  std::unique_ptr<ByteStream> stream_;
  std::unique_ptr<Framer> framer_;
  Range range_;  // Moves with each frame.
  uint64_t max_record_bytes_;
  std::shared_ptr<BufferPool> pool_;

  std::string unframed_;  // Read, but in no block yet: usually the start of a record that is not complete.
  bool has_unframed_records_ = false;
  bool stream_ended_ = false;
  bool finished_ = false;
  std::optional<std::string> failure_;  // Thrown once the records before it are out.

  std::vector<RawRecord> in_place_;
  bool copying_ = false;
  BlockBuilder copies_;
  std::deque<RecordBlock> ready_;
  std::string refusal_;
};

}  // namespace tokenloom
