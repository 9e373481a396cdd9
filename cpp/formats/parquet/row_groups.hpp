#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/input_file.hpp"

namespace tokenloom::parquet {

// A footer is read whole. That of a million row groups of text has about 100 MB.
constexpr uint64_t kLargestFooter = 256 << 20;
// In a row group, and in a split. A damaged footer can list one in each byte.
constexpr size_t kMostChunks = 1 << 21;

// One row group's part of a column, as the footer describes it.
struct Chunk {
  std::string name;  // Of a column at the top level, and in this file. Otherwise empty.
  int64_t offset = 0;
  int64_t stored_size = 0;
  int64_t size = 0;
  int64_t values = 0;
  int64_t codec = 0;
};

struct RowGroup {
  size_t index = 0;
  uint64_t rows = 0;
  std::vector<Chunk> chunks;
};

// What is left to read of a split.
struct SplitRows {
  std::vector<RowGroup> groups;
  uint64_t skip = 0;       // In the first group.
  uint64_t first_row = 0;  // The whole split's, in its file.
};

// A split owns the groups that start in it. That is part of the order of rows, so it can never change.
// Throws DataError if the footer is damaged.
SplitRows find_split_rows(std::string_view footer, uint64_t file_size, const Split& split, uint64_t skip);

}  // namespace tokenloom::parquet
