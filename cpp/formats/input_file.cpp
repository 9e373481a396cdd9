#include "formats/input_file.hpp"

#include <algorithm>
#include <utility>

namespace tokenloom {
namespace {

constexpr std::string_view kCompressionSuffixes[] = {".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz"};

constexpr std::pair<std::string_view, Format> kFormatSuffixes[] = {
    {".jsonl", Format::kJson},     {".json", Format::kJson},       {".ndjson", Format::kJson},
    {".jsonlines", Format::kJson}, {".jl", Format::kJson},         {".txt", Format::kText},
    {".text", Format::kText},      {".csv", Format::kCsv},         {".tsv", Format::kTsv},
    {".tab", Format::kTsv},        {".parquet", Format::kParquet}, {".pq", Format::kParquet},
    {".arrow", Format::kArrow},    {".arrows", Format::kArrow},    {".feather", Format::kArrow},
};

std::string last_suffix(std::string_view name) {
  std::string suffix(name.substr(std::min(name.rfind('.'), name.size())));
  for (char& byte : suffix) {
    if (byte >= 'A' && byte <= 'Z') byte = static_cast<char>(byte - 'A' + 'a');
  }
  return suffix;
}

bool can_be_cut(const InputFile& file) {
  return !has_compression_suffix(file.label) &&
         (file.format == Format::kJson || file.format == Format::kLines || file.format == Format::kParquet);
}

}  // namespace

bool has_compression_suffix(std::string_view name) {
  return std::ranges::count(kCompressionSuffixes, last_suffix(name)) > 0;
}

std::optional<Format> format_of_name(std::string_view name) {
  while (has_compression_suffix(name)) name = name.substr(0, name.rfind('.'));
  const std::string own = last_suffix(name);
  for (const auto& [suffix, format] : kFormatSuffixes) {
    if (own == suffix) return format;
  }
  return std::nullopt;
}

std::vector<Split> cut_into_splits(const std::vector<InputFile>& files, uint64_t split_bytes) {
  std::vector<Split> splits;
  for (size_t file = 0; file < files.size(); ++file) {
    const uint64_t size = files[file].size;
    const uint64_t count = size > 0 && can_be_cut(files[file]) ? (size - 1) / split_bytes + 1 : 1;
    for (uint64_t index = 0, begin = 0; index < count; ++index) {
      const uint64_t bytes = size / count + static_cast<uint64_t>(index < size % count);
      splits.push_back({file, begin, begin + bytes, bytes});
      begin += bytes;
    }
  }
  return splits;
}

}  // namespace tokenloom
