// The numbers of fields and of their values are those of the format's parquet.thrift.
#include "formats/parquet/chunk_reader.hpp"

#include <algorithm>
#include <cstring>

#include "base/interruption.hpp"
#include "formats/parquet/thrift.hpp"
#include "io/crc32.hpp"
#include "io/expansion.hpp"
#include "io/snappy.hpp"
#include "io/zstd_stream.hpp"

namespace tokenloom::parquet {
namespace {

constexpr int64_t kUncompressed = 0, kSnappy = 1, kZstd = 6;
constexpr int64_t kDataPage = 0, kDictionaryPage = 2, kDataPageV2 = 3;
constexpr int64_t kPlain = 0, kPlainDictionary = 2, kRuns = 3, kRunsDictionary = 8;

constexpr uint64_t kLargestHeader = 64 << 10;
constexpr uint64_t kLargestPage = 1 << 30;
constexpr uint64_t kLargestDictionary = 1 << 23;  // In values.

}  // namespace

uint64_t largest_page(std::string_view chunk) {
  uint64_t largest = 0;
  while (!chunk.empty()) {
    uint64_t stored_size = 0;
    ThriftReader in(chunk);
    in.fields([&](int64_t id) {
      if (id == 2) largest = std::max(largest, in.count());
      if (id == 3) stored_size = in.count();
    });
    chunk = in.rest();
    take_bytes(chunk, stored_size);
  }
  return largest;
}

struct ChunkReader::PageHeader {
  int64_t type = -1;
  uint64_t size = 0;
  uint64_t stored_size = 0;
  std::optional<uint32_t> checksum;
  uint64_t values = 0;
  int64_t encoding = -1;
  int64_t level_encoding = kRuns;
  // A second-version page keeps its null marks ahead of the compressed part.
  uint64_t level_bytes = 0;
  bool is_compressed = true;
};

void ChunkReader::start(const Chunk& chunk) {
  codec_ = chunk.codec;
  rows_left_ = static_cast<uint64_t>(chunk.values);
  stream_.skip(unread_);
  unread_ = static_cast<uint64_t>(chunk.stored_size);
  held_ = {};
  dictionary_.clear();
  page_rows_left_ = 0;
}

void ChunkReader::hold(uint64_t bytes) {
  if (held_.size() >= bytes) return;
  require(bytes - held_.size() <= unread_);
  if (!held_.empty()) std::memmove(stored_.data(), held_.data(), held_.size());
  // Reading the next header too saves a call for each small page.
  stored_.resize(std::min(bytes + kLargestHeader, held_.size() + unread_));
  for (size_t filled = held_.size(); filled < stored_.size();) {
    const size_t got = stream_.read({stored_.data() + filled, stored_.size() - filled});
    require(got > 0);
    filled += got;
    unread_ -= got;
  }
  held_ = {stored_.data(), stored_.size()};
}

ChunkReader::PageHeader ChunkReader::read_header() {
  hold(std::min(kLargestHeader, held_.size() + unread_));
  PageHeader header;
  ThriftReader in(held_);
  const auto read_details = [&](int64_t id) {
    if (id == 1) header.values = in.count();
    if (id == 2) header.encoding = in.integer();
    if (id == 3 && header.type == kDataPage) header.level_encoding = in.integer();
  };
  const auto read_details_v2 = [&](int64_t id) {
    if (id == 1) header.values = in.count();
    if (id == 4) header.encoding = in.integer();
    if (id == 5) header.level_bytes = in.count();
    if (id == 6) require(in.count() == 0);  // Only lists have repetition levels.
    if (id == 7) header.is_compressed = in.boolean();
  };
  in.fields([&](int64_t id) {
    if (id == 1) header.type = in.integer();
    if (id == 2) header.size = in.count();
    if (id == 3) header.stored_size = in.count();
    if (id == 4) header.checksum = static_cast<uint32_t>(in.integer());
    if ((id == 5 && header.type == kDataPage) || (id == 7 && header.type == kDictionaryPage))
      in.fields(read_details);
    if (id == 8 && header.type == kDataPageV2) in.fields(read_details_v2);
  });
  held_ = in.rest();
  require(header.encoding >= 0 && std::max(header.size, header.stored_size) <= kLargestPage);
  require(!expands_too_far(header.stored_size, header.size));
  return header;
}

ChunkReader::PageHeader ChunkReader::read_data_header() {
  PageHeader header = read_header();
  if (header.type == kDictionaryPage) {
    read_dictionary(header);
    header = read_header();
  }
  require(header.type != kDictionaryPage && header.values <= rows_left_);
  return header;
}

std::string_view ChunkReader::read_body(const PageHeader& header) {
  hold(header.stored_size);
  const std::string_view body = take_bytes(held_, header.stored_size);
  require(!header.checksum || *header.checksum == crc32(body));
  return body;
}

std::string_view ChunkReader::decompress(std::string_view stored, uint64_t size, Buffer<char>& out) const {
  if (codec_ == kUncompressed || stored.empty()) {
    require(stored.size() == size);
    return stored;
  }
  const std::span<char> room(out.spare(size + 1), size);
  require(codec_ == kSnappy ? decompress_snappy(stored, room)
                            : codec_ == kZstd && has_native_zstd() && decompress_zstd(stored, room));
  return {room.data(), room.size()};
}

void ChunkReader::read_dictionary(const PageHeader& header) {
  require(header.values <= kLargestDictionary);
  require(dictionary_.empty() && (header.encoding == kPlain || header.encoding == kPlainDictionary));
  std::string_view values = decompress(read_body(header), header.size, dictionary_bytes_);
  if (codec_ == kUncompressed) {  // The next page will be read over them.
    char* const kept = dictionary_bytes_.spare(values.size() + 1);
    values = {kept, std::ranges::copy(values, kept).out};
  }
  while (dictionary_.size() < header.values) dictionary_.push_back(take_sized(values));
}

void ChunkReader::open_page(const PageHeader& header) {
  std::string_view body = read_body(header);
  std::string_view levels = take_bytes(body, header.level_bytes);
  require(levels.size() <= header.size);
  if (header.is_compressed) body = decompress(body, header.size - levels.size(), page_);
  if (is_nullable_) {
    require(header.level_encoding == kRuns);
    is_present_ = {header.type == kDataPage ? take_sized(body) : levels, 1};
  }
  indices_.reset();
  if (header.encoding == kPlain) {
    plain_values_ = body;
  } else {
    require(header.encoding == kPlainDictionary || header.encoding == kRunsDictionary);
    const uint64_t width = body.empty() ? 0 : take_little_endian(body, 1);
    indices_.emplace(body, width);
  }
  page_rows_left_ = header.values;
}

void ChunkReader::skip(uint64_t rows) {
  while (rows > 0 && page_rows_left_ == 0) {
    const PageHeader header = read_data_header();
    if (header.values > rows) {
      open_page(header);
    } else {
      read_body(header);
      rows -= header.values;
      rows_left_ -= header.values;
    }
  }
  for (InterruptionTicker ticker; rows > 0; --rows, ticker.tick()) next();
}

std::optional<std::string_view> ChunkReader::next() {
  while (page_rows_left_ == 0) open_page(read_data_header());
  --page_rows_left_;
  --rows_left_;
  const uint64_t level = is_nullable_ ? is_present_.next() : 1;
  if (level == 0) return std::nullopt;
  require(level == 1);
  if (!indices_) return take_sized(plain_values_);
  const uint64_t index = indices_->next();
  require(index < dictionary_.size());
  return dictionary_[index];
}

}  // namespace tokenloom::parquet
