#include "formats/file_input.hpp"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <map>
#include <mutex>
#include <utility>

#include "base/interruption.hpp"
#include "formats/parquet/text_rows.hpp"
#include "formats/text_reader.hpp"
#include "host/host.hpp"
#include "io/decoded_text.hpp"
#include "io/local_file.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

bool is_table(Format format) { return format >= Format::kParquet; }

bool is_nested(const std::string& field) { return field.find('.') != std::string::npos; }

class NoRecords : public RecordReader {
 public:
  bool read(RecordBlock& /*block*/) override { return false; }
};

class CountedStream : public ByteStream {
 public:
  CountedStream(std::unique_ptr<ByteStream> source, uint64_t& count)
      : source_(std::move(source)), count_(count) {}

  size_t read(std::span<char> out) override {
    const size_t got = source_->read(out);
    count_ += got;
    return got;
  }

 private:
  std::unique_ptr<ByteStream> source_;
  uint64_t& count_;
};

// Leaves the work and the errors of opening to the first read().
class LazyReader : public RecordReader {
 public:
  using Open = std::function<std::unique_ptr<RecordReader>(uint64_t& stored_bytes_read)>;

  explicit LazyReader(Open open) : open_(std::move(open)) {}

  bool read(RecordBlock& block) override {
    if (!reader_) reader_ = open_(stored_bytes_read_);
    return reader_->read(block);
  }
  uint64_t line_count() const override { return reader_ ? reader_->line_count() : 0; }
  uint64_t stored_bytes_read() const override { return stored_bytes_read_; }

 private:
  Open open_;
  uint64_t stored_bytes_read_ = 0;
  std::unique_ptr<RecordReader> reader_;
};

class FileInput : public RecordInput, public std::enable_shared_from_this<FileInput> {
 public:
  FileInput(std::vector<InputFile> files, std::vector<Split> splits, ReadOptions options,
            std::shared_ptr<Host> host)
      : files_(std::move(files)),
        splits_(std::move(splits)),
        options_(std::move(options)),
        host_(std::move(host)) {}

  size_t split_count() const override { return splits_.size(); }
  uint64_t stored_bytes(size_t split) const override { return splits_.at(split).stored_bytes; }

  std::unique_ptr<RecordReader> open(size_t index, ReadPosition from, size_t buffer_bytes) const override {
    const Split& split = splits_.at(index);
    const InputFile& file = files_[split.file];
    auto pool = std::make_shared<BufferPool>(buffer_bytes);
    if (is_table(file.format)) return open_table(index, from.offset, pool);
    return std::make_unique<LazyReader>(
        [self = shared_from_this(), &split, &file, from, pool](uint64_t& bytes_read) {
          try {
            return self->open_text(split, from, pool, bytes_read);
          } catch (const DataError& error) {
            throw DataError(file.label + ": " + error.what());
          }
        });
  }

  std::string locate(size_t index, uint64_t line) const override {
    return name_line(index, line, first_line(index));
  }

  std::string locate_quickly(size_t index, uint64_t line) const override {
    const bool is_near_start = splits_.at(index).begin <= kBlockBytes;
    return name_line(index, line, is_near_start ? first_line(index) : known_first_line(index));
  }

 private:
  std::string name_line(size_t index, uint64_t line, std::optional<uint64_t> first) const {
    const Split& split = splits_[index];
    const std::string& label = files_[split.file].label;
    if (first) return label + ":" + std::to_string(*first + line + 1);
    return label + " (line " + std::to_string(line + 1) + " of those that start from byte " +
           std::to_string(split.begin) + ")";
  }

  const std::shared_ptr<Host>& host(const std::string& need) const {
    if (!host_) throw DataError(need + " can be read only through tokenloom's Python package");
    return host_;
  }

  // Null for a remote file. Readers with small budgets are many, so they hold no descriptor.
  std::shared_ptr<const RandomAccessFile> open_local(size_t index, size_t buffer_bytes) const {
    const InputFile& file = files_[index];
    if (file.is_remote) return nullptr;
    const auto keep = buffer_bytes > kBlockBytes / 4 ? LocalFile::Keep::kOpen : LocalFile::Keep::kClosed;
    return std::make_shared<const LocalFile>(file.path, file.size, keep);
  }

  std::unique_ptr<ByteStream> open_stored(size_t index, uint64_t offset, uint64_t expected_end,
                                          size_t buffer_bytes) const {
    if (auto local = open_local(index, buffer_bytes)) return stream_from(std::move(local), offset);
    return fetch_from_host(host("remote files"), index, files_[index].size, offset, expected_end,
                           buffer_bytes);
  }

  std::unique_ptr<RecordReader> open_table(size_t index, uint64_t skip,
                                           const std::shared_ptr<BufferPool>& pool) const {
    const Split& split = splits_[index];
    const InputFile& file = files_[split.file];
    const auto self = shared_from_this();
    const auto remember = [self, index](uint64_t row) { self->set_first_line(index, row); };
    const auto ask_host = [self, &split, &file, pool, remember](uint64_t rows) {
      return read_rows_from_host(self->host(file.label + ": this table"),
                                 {split.file, split.begin, split.end, rows}, pool, remember);
    };
    const bool wants_one_field = options_.fields && options_.fields->size() == 1;
    if (file.format != Format::kParquet || !wants_one_field) return ask_host(skip);
    // Finding out that the engine cannot read a remote column costs a request. It reads no nested one.
    if (file.is_remote && (has_handed_over_ || std::ranges::any_of(options_.fields->front(), is_nested)))
      return ask_host(skip);
    const auto hand_over = [self, ask_host](uint64_t rows) {
      self->has_handed_over_ = true;
      return ask_host(rows);
    };
    auto bytes = file.is_remote
                     ? fetch_ranges_from_host(host("remote files"), split.file, pool->block_bytes())
                     : ranges_of(open_local(split.file, pool->block_bytes()));
    return parquet::read_text_rows({.file = std::move(bytes),
                                    .file_size = file.size,
                                    .label = file.label,
                                    .split = split,
                                    .skip = skip,
                                    .names = options_.fields->front(),
                                    .max_record_bytes = options_.max_record_bytes,
                                    .pool = pool,
                                    .on_first_row = remember,
                                    .hand_over = hand_over});
  }

  std::unique_ptr<Framer> make_framer(Format format, TextHead head, bool resumed) const {
    switch (format) {
      case Format::kText:
        return frame_whole_text();
      case Format::kLines:
        return frame_lines(RawRecord::Kind::kText);
      case Format::kParagraphs:
        return frame_paragraphs();
      case Format::kCsv:
      case Format::kTsv:
        return frame_csv(head, resumed, format == Format::kCsv ? ',' : '\t', options_.fields);
      default:
        return frame_json(head, resumed);
    }
  }

  std::unique_ptr<RecordReader> open_text(const Split& split, ReadPosition from,
                                          const std::shared_ptr<BufferPool>& pool,
                                          uint64_t& bytes_read) const {
    const InputFile& file = files_[split.file];
    const bool named_compressed = has_compression_suffix(file.label);
    const bool at_start = split.begin + from.offset == 0;
    const uint64_t expected_end = split.end + kHeadBytes;
    const auto open_counted = [&](uint64_t offset, uint64_t end) {
      return std::make_unique<CountedStream>(open_stored(split.file, offset, end, pool->block_bytes()),
                                             bytes_read);
    };
    // Every split looks at the file's head, since only that tells how the file is to be read.
    DecodedText text = decode_text(open_counted(0, at_start || named_compressed ? expected_end : kHeadBytes),
                                   {named_compressed, file.format != Format::kText, pool->block_bytes()},
                                   [&](std::string_view codec, auto stream) {
                                     return decode_on_host(host(std::string(codec)), codec, std::move(stream),
                                                           pool->block_bytes());
                                   });
    const size_t mark = text.stream->head().starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
    auto framer =
        make_framer(file.format, {text.stream->head().substr(mark), text.stream->head_is_all()}, !at_start);
    const bool is_cut = text.is_plain && framer->is_line_based();
    if (!is_cut && split.begin > 0) return std::make_unique<NoRecords>();

    TextReader::Range range{.origin = split.begin, .offset = mark, .line = from.line};
    if (is_cut) range.end = std::max<uint64_t>(split.end, at_start ? mark + 1 : 0);
    if (text.stream->head_is_all()) range.text_size = text.stream->head().size();
    if (text.is_plain) range.text_size = file.size;
    if (!at_start) {
      // A line starts at an offset if the byte before it is a line feed.
      range.starts_in_line = framer->is_line_based();
      range.offset = split.begin + from.offset - static_cast<uint64_t>(range.starts_in_line);
    }
    std::unique_ptr<ByteStream> stream = std::move(text.stream);
    if (text.is_plain && !at_start) {
      stream = open_counted(range.offset, is_cut ? expected_end : file.size);
    } else {
      stream->skip(range.offset);
    }
    return std::make_unique<TextReader>(file.label, std::move(stream), std::move(framer), range,
                                        options_.max_record_bytes, pool);
  }

  void set_first_line(size_t split, uint64_t line) const {
    const std::lock_guard lock(mutex_);
    first_lines_[split] = line;
  }

  std::optional<uint64_t> known_first_line(size_t split) const {
    if (splits_.at(split).begin == 0) return 0;
    const std::lock_guard lock(mutex_);
    const auto known = first_lines_.find(split);
    return known == first_lines_.end() ? std::nullopt : std::optional(known->second);
  }

  // None if it cannot be had, or only by a long download: a vaguer place beats a second error.
  std::optional<uint64_t> first_line(size_t index) const {
    constexpr uint64_t kLongestDownload = 256 << 20;
    if (const auto known = known_first_line(index)) return known;
    const Split& split = splits_[index];
    const InputFile& file = files_[split.file];
    try {
      if (is_table(file.format)) {
        RecordBlock block;
        open(index, {}, kSmallestBlockBytes)->read(block);
      } else if (!file.is_remote || split.begin <= kLongestDownload) {
        set_first_line(index, count_lines_before(index));
      }
    } catch (const Error&) {
      return std::nullopt;
    }
    return known_first_line(index);
  }

  // From the nearest split whose first line is known, so that naming many places reads a file once.
  uint64_t count_lines_before(size_t index) const {
    const Split& split = splits_[index];
    while (index > 0 && splits_[index - 1].file == split.file && !known_first_line(index)) --index;
    const uint64_t known = known_first_line(index).value_or(0);
    const uint64_t from = known > 0 ? splits_[index].begin - 1 : 0;
    const std::unique_ptr<ByteStream> stream = open_stored(split.file, from, split.begin, kBlockBytes);
    std::string buffer(kBlockBytes, '\0');
    uint64_t lines = std::max<uint64_t>(known, 1);  // With the one that holds the byte before the split.
    for (uint64_t left = split.begin - 1 - from; left > 0; check_interruption()) {
      const size_t got =
          stream->read({buffer.data(), static_cast<size_t>(std::min<uint64_t>(left, buffer.size()))});
      lines += static_cast<uint64_t>(std::count(buffer.data(), buffer.data() + got, '\n'));
      left -= got;
    }
    return lines;
  }

  std::vector<InputFile> files_;
  std::vector<Split> splits_;
  ReadOptions options_;
  std::shared_ptr<Host> host_;
  mutable std::atomic<bool> has_handed_over_ = false;
  mutable std::mutex mutex_;
  mutable std::map<size_t, uint64_t> first_lines_;
};

}  // namespace

std::shared_ptr<RecordInput> make_file_input(std::vector<InputFile> files, std::vector<Split> splits,
                                             ReadOptions options, std::shared_ptr<Host> host) {
  return std::make_shared<FileInput>(std::move(files), std::move(splits), std::move(options),
                                     std::move(host));
}

std::shared_ptr<RecordInput> open_local_files(const std::vector<std::string>& paths, ReadOptions options) {
  std::vector<InputFile> files;
  for (const std::string& path : paths) {
    std::error_code error;
    const uint64_t size = std::filesystem::file_size(path, error);
    if (error) throw DataError(path + ": " + error.message());
    files.push_back({path, path, size, format_of_name(path).value_or(Format::kJson), false});
  }
  std::vector<Split> splits = cut_into_splits(files);
  return make_file_input(std::move(files), std::move(splits), std::move(options), nullptr);
}

}  // namespace tokenloom
