#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tokenloom {

enum class Format : uint8_t {
  kJson,  // JSON Lines, or whichever other layout of JSON the file turns out to have.
  kText,  // One document.
  kLines,
  kParagraphs,
  kCsv,
  kTsv,
  // The host reads these, but for the usual Parquet.
  kParquet,
  kArrow,
  kMemory,
};

struct InputFile {
  std::string path;   // Only the host opens a remote file, so it needs none.
  std::string label;  // For messages. Its suffix tells whether the file is compressed.
  uint64_t size = 0;
  Format format = Format::kJson;
  bool is_remote = false;
};

// A range of a file's bytes, or of the rows of data in memory.
struct Split {
  size_t file = 0;
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t stored_bytes = 0;
};

// The cut is part of the order of rows, so it can never change.
constexpr uint64_t kSplitBytes = 64 << 20;

bool has_compression_suffix(std::string_view name);
// By its suffix, in any case and under any compression suffix.
std::optional<Format> format_of_name(std::string_view name);

// Cuts each file that can be cut into the fewest equal ranges of at most `split_bytes`.
std::vector<Split> cut_into_splits(const std::vector<InputFile>& files, uint64_t split_bytes = kSplitBytes);

}  // namespace tokenloom
