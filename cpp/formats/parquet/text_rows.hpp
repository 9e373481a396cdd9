#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "formats/input_file.hpp"
#include "io/buffer_pool.hpp"
#include "io/range_stream.hpp"
#include "tokenloom/record.hpp"

namespace tokenloom::parquet {

struct TextRequest {
  std::unique_ptr<RangeStream> file;
  uint64_t file_size = 0;
  std::string label;
  Split split;
  uint64_t skip = 0;
  std::vector<std::string> names;  // The first that the file has is the column.
  uint64_t max_record_bytes = 0;
  std::shared_ptr<BufferPool> pool;
  std::function<void(uint64_t)> on_first_row;  // Learns where the split starts in its file.
  // Opens the split with a reader of all Parquet, after so many rows.
  std::function<std::unique_ptr<RecordReader>(uint64_t skip)> hand_over;
};

// Reads one column of strings as corpora are usually written, and gives the very records that the host would.
// At anything else, damage included, it hands over from the row that it has reached. So its only error is a
// failed download.
std::unique_ptr<RecordReader> read_text_rows(TextRequest request);

}  // namespace tokenloom::parquet
