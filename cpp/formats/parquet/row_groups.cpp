// The numbers of fields are those of the format's parquet.thrift.
#include "formats/parquet/row_groups.hpp"

#include <algorithm>

#include "formats/parquet/bytes.hpp"
#include "formats/parquet/thrift.hpp"

namespace tokenloom::parquet {
namespace {

Chunk read_chunk(ThriftReader& in) {
  Chunk chunk;
  std::vector<std::string_view> path;
  bool is_in_this_file = true;
  const auto read_metadata = [&](int64_t id) {
    if (id == 3)
      in.items([&] {
        require(path.size() < kMostChunks);
        path.push_back(in.binary());
      });
    if (id == 4) chunk.codec = in.integer();
    if (id == 5) chunk.values = in.integer();
    if (id == 6) chunk.size = in.integer();
    if (id == 7) chunk.stored_size = in.integer();
    if (id == 9 || id == 11) {  // The first data page and the dictionary. Writers put 0 for none.
      const int64_t offset = in.integer();
      if (offset != 0 && (chunk.offset == 0 || offset < chunk.offset)) chunk.offset = offset;
    }
  };
  in.fields([&](int64_t id) {
    if (id == 1) is_in_this_file = in.binary().empty();
    if (id == 3) in.fields(read_metadata);
  });
  if (is_in_this_file && path.size() == 1) chunk.name = path[0];
  return chunk;
}

RowGroup read_row_group(ThriftReader& in, size_t index) {
  RowGroup group{index, 0, {}};
  in.fields([&](int64_t id) {
    if (id == 1)
      in.items([&] {
        require(group.chunks.size() < kMostChunks);
        group.chunks.push_back(read_chunk(in));
      });
    if (id == 3) group.rows = in.count();
  });
  return group;
}

}  // namespace

SplitRows find_split_rows(std::string_view footer, uint64_t file_size, const Split& split, uint64_t skip) {
  SplitRows found{{}, skip, 0};
  ThriftReader in(footer);
  size_t index = 0, chunks = 0;
  uint64_t start = 0, stated_rows = UINT64_MAX, rows = 0;
  const auto place_group = [&] {
    RowGroup group = read_row_group(in, index++);
    rows += group.rows;
    // Whatever offsets the footer gives, each group falls in exactly one split, in order.
    if (!group.chunks.empty() && group.chunks[0].offset > 0)
      start = std::min(std::max(start, static_cast<uint64_t>(group.chunks[0].offset)), file_size - 1);
    if (start >= split.end) return;
    if (start < split.begin) {
      found.first_row += group.rows;
    } else if (found.groups.empty() && found.skip >= group.rows) {
      found.skip -= group.rows;
    } else if (group.rows > 0) {
      chunks += group.chunks.size() + 1;
      require(chunks <= kMostChunks);
      found.groups.push_back(std::move(group));
    }
  };
  in.fields([&](int64_t id) {
    if (id == 3) stated_rows = in.count();
    if (id == 4) in.items(place_group);
  });
  require(stated_rows <= rows);  // It must be there, though some writers state 0.
  return found;
}

}  // namespace tokenloom::parquet
