#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "formats/parquet/row_groups.hpp"
#include "formats/parquet/run_decoder.hpp"
#include "io/byte_stream.hpp"
#include "tokenloom/buffer.hpp"

namespace tokenloom::parquet {

// The decompressed size of the largest page in a chunk's stored bytes, whatever its type and codec.
uint64_t largest_page(std::string_view chunk);

// Decodes the strings of one chunk after another, a page at a time and into the same buffers.
// Throws DataError at damage, and at any codec or encoding but the usual ones.
class ChunkReader {
 public:
  // Keeps `stored`, which holds the chunks one after another.
  ChunkReader(bool is_nullable, ByteStream& stored) : is_nullable_(is_nullable), stream_(stored) {}

  // None of the chunk's numbers is negative.
  void start(const Chunk& chunk);
  uint64_t rows_left() const { return rows_left_; }
  void skip(uint64_t rows);
  // None for a null. The bytes last until the next call.
  std::optional<std::string_view> next();

 private:
  struct PageHeader;

  PageHeader read_header();
  PageHeader read_data_header();
  std::string_view read_body(const PageHeader& header);
  void read_dictionary(const PageHeader& header);
  void open_page(const PageHeader& header);
  std::string_view decompress(std::string_view stored, uint64_t size, Buffer<char>& out) const;
  void hold(uint64_t bytes);

  bool is_nullable_;
  int64_t codec_ = 0;
  uint64_t rows_left_ = 0;

  ByteStream& stream_;
  uint64_t unread_ = 0;
  Buffer<char> stored_;
  std::string_view held_;  // The part of `stored_` that is not used yet.

  Buffer<char> dictionary_bytes_;
  std::vector<std::string_view> dictionary_;

  Buffer<char> page_;
  uint64_t page_rows_left_ = 0;
  RunDecoder is_present_;
  std::optional<RunDecoder> indices_;
  std::string_view plain_values_;
};

}  // namespace tokenloom::parquet
