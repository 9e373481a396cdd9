// The reader of Parquet's text columns: it must stay in bounds, and a resume must give the rows that follow.
#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

#include "formats/parquet/text_rows.hpp"

namespace tokenloom {
namespace {

constexpr size_t kMostRows = 1000;  // A few bytes can hold billions.

class MemoryFile : public RandomAccessFile {
 public:
  explicit MemoryFile(std::string_view bytes) : bytes_(bytes) {}

  uint64_t size() const override { return bytes_.size(); }
  void read_at(uint64_t offset, std::span<char> out) const override {
    if (bytes_.copy(out.data(), out.size(), offset) != out.size()) std::abort();
  }

 private:
  std::string_view bytes_;
};

class NoRecords : public RecordReader {
 public:
  bool read(RecordBlock& /*block*/) override { return false; }
};

std::vector<std::string> read_rows(std::string_view file, uint64_t skip) {
  static const auto pool = std::make_shared<BufferPool>();
  const auto reader =
      parquet::read_text_rows({.file = ranges_of(std::make_shared<MemoryFile>(file)),
                               .file_size = file.size(),
                               .label = "file",
                               .split = {0, 0, file.size(), file.size()},
                               .skip = skip,
                               .names = {"text"},
                               .max_record_bytes = 1000,
                               .pool = pool,
                               .on_first_row = [](uint64_t /*row*/) {},
                               .hand_over = [](uint64_t /*row*/) { return std::make_unique<NoRecords>(); }});
  std::vector<std::string> rows;
  for (RecordBlock block; skip + rows.size() < kMostRows && reader->read(block);) {
    for (const RawRecord& record : block.records) {
      if (record.line != skip + rows.size()) std::abort();
      if (record.line == kMostRows) break;
      rows.emplace_back(record.bytes);
    }
  }
  return rows;
}

}  // namespace
}  // namespace tokenloom

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view file(reinterpret_cast<const char*>(data), size);
  const std::vector<std::string> rows = tokenloom::read_rows(file, 0);
  if (rows.empty()) return 0;
  const size_t skip = size % rows.size();
  if (!std::ranges::equal(std::span(rows).subspan(skip), tokenloom::read_rows(file, skip))) std::abort();
  return 0;
}
