#include "host/host.hpp"

#include <algorithm>
#include <utility>

namespace tokenloom {
namespace {

using Kind = HostRequest::Kind;

// Steps start small, for a quick first record, and grow: beside a busy Python thread, each one waits
// several times for the GIL. They stop growing at a few times the reader's budget.
constexpr uint64_t kFirstStep = 256 << 10;

class HostStream {
 public:
  explicit HostStream(std::shared_ptr<Host> host) : host_(std::move(host)), id_(host_->new_stream()) {}
  HostStream(const HostStream&) = delete;
  HostStream& operator=(const HostStream&) = delete;
  ~HostStream() {
    *abandoned_ = true;
    ask({.kind = Kind::kClose});
  }

  bool is_asking() const { return call_ != nullptr; }

  void ask(HostRequest request) {
    request.source = host_->source();
    request.stream = id_;
    request.abandoned = abandoned_;
    call_ = host_->channel().post(std::move(request));
  }

  // After a failure, every later call fails in the same way.
  HostResponse answer() {
    HostResponse response = host_->channel().await(*call_);
    call_ = nullptr;
    return response;
  }

 private:
  std::shared_ptr<Host> host_;
  uint64_t id_;
  std::shared_ptr<std::atomic<bool>> abandoned_ = std::make_shared<std::atomic<bool>>(false);
  std::shared_ptr<HostChannel::Call> call_;
};

class ChunkedStream : public ByteStream {
 public:
  size_t read(std::span<char> out) final {
    while (served_ == chunk_.size()) {
      chunk_ = Buffer<char>();
      served_ = 0;
      if (!next_chunk(chunk_)) return 0;
    }
    const size_t count = std::min(out.size(), chunk_.size() - served_);
    std::copy_n(chunk_.data() + served_, count, out.data());
    served_ += count;
    return count;
  }

 private:
  virtual bool next_chunk(Buffer<char>& chunk) = 0;

  Buffer<char> chunk_;
  size_t served_ = 0;
};

class FetchedStream : public ChunkedStream {
 public:
  FetchedStream(std::shared_ptr<Host> host, size_t file, uint64_t size, uint64_t offset,
                uint64_t expected_end, size_t buffer_bytes)
      : stream_(std::move(host)),
        file_(file),
        size_(size),
        offset_(offset),
        expected_end_(std::min(expected_end, size)),
        largest_step_(std::max<uint64_t>(2 * buffer_bytes, kFirstStep)) {}

 private:
  bool next_chunk(Buffer<char>& chunk) override {
    if (offset_ >= size_) return false;
    if (!stream_.is_asking()) ask();
    chunk = std::move(stream_.answer().bytes);
    offset_ += chunk.size();
    if (offset_ < expected_end_) ask();
    return true;
  }

  void ask() {
    if (offset_ >= expected_end_) {
      // The guess was short. Each new one goes four times as much further.
      step_ = std::min(overrun_, largest_step_);
      expected_end_ = std::min(offset_ + overrun_, size_);
      overrun_ = std::min(overrun_ * 4, size_);
    }
    stream_.ask({.kind = Kind::kFetch,
                 .file = file_,
                 .begin = offset_,
                 .end = expected_end_,
                 .size = std::min(step_, expected_end_ - offset_)});
    step_ = std::min(step_ * 4, largest_step_);
  }

  HostStream stream_;
  size_t file_;
  uint64_t size_;
  uint64_t offset_;
  uint64_t expected_end_;
  uint64_t largest_step_;
  uint64_t step_ = kFirstStep;
  uint64_t overrun_ = kFirstStep;
};

class FetchedRanges final : public RangeStream {
 public:
  FetchedRanges(std::shared_ptr<Host> host, size_t file, size_t buffer_bytes)
      : stream_(std::move(host)),
        file_(file),
        largest_step_(std::max<uint64_t>(2 * buffer_bytes, kFirstStep)) {}

  void go_through(std::deque<FileRange> ranges) override {
    std::erase_if(ranges, [](const FileRange& range) { return range.begin == range.end; });
    for (const FileRange& range : ranges) {
      const bool is_near = !unasked_.empty() && range.begin >= unasked_.back().end &&
                           range.begin - unasked_.back().end <= kGapBytes;
      if (is_near) {
        unasked_.back().end = range.end;
      } else {
        unasked_.push_back(range);
      }
    }
    unread_ = std::move(ranges);
    chunk_range_ = {};
    ask();
  }

  size_t read(std::span<char> out) override {
    if (unread_.empty()) return 0;
    FileRange& range = unread_.front();
    while (range.begin < chunk_range_.begin || range.begin >= chunk_range_.end) take_chunk();
    const auto count = static_cast<size_t>(
        std::min<uint64_t>(out.size(), std::min(range.end, chunk_range_.end) - range.begin));
    std::copy_n(chunk_.data() + (range.begin - chunk_range_.begin), count, out.data());
    range.begin += count;
    if (range.begin < range.end) return count;
    const uint64_t end = range.end;
    unread_.pop_front();
    // A range that goes back has a download of its own.
    if (!unread_.empty() && unread_.front().begin < end) chunk_range_ = {};
    return count;
  }

 private:
  // Reading through a gap this small is quicker than a new request.
  static constexpr uint64_t kGapBytes = 256 << 10;

  void ask() {
    if (unasked_.empty()) return;
    FileRange& run = unasked_.front();
    const uint64_t size = std::min(step_, run.end - run.begin);
    stream_.ask({.kind = Kind::kFetch, .file = file_, .begin = run.begin, .end = run.end, .size = size});
    asked_ = {run.begin, run.begin + size};
    run.begin += size;
    if (run.begin == run.end) unasked_.pop_front();
    step_ = std::min(step_ * 4, largest_step_);
  }

  void take_chunk() {
    try {
      chunk_ = std::move(stream_.answer().bytes);
    } catch (const DataError& error) {
      throw DownloadError(error.what());
    }
    chunk_range_ = asked_;
    if (chunk_.size() != asked_.end - asked_.begin) throw DownloadError("the server sent too few bytes");
    ask();
  }

  HostStream stream_;
  size_t file_;
  uint64_t largest_step_;
  uint64_t step_ = kFirstStep;
  std::deque<FileRange> unread_;
  std::deque<FileRange> unasked_;  // The same, with small gaps filled.
  FileRange asked_;
  FileRange chunk_range_;
  Buffer<char> chunk_;
};

class HostDecodedStream : public ChunkedStream {
 public:
  HostDecodedStream(std::shared_ptr<Host> host, std::string_view codec, std::unique_ptr<ByteStream> source,
                    size_t buffer_bytes)
      : stream_(std::move(host)), codec_(codec), source_(std::move(source)), buffer_bytes_(buffer_bytes) {}

 private:
  bool next_chunk(Buffer<char>& chunk) override {
    if (ended_) return false;
    if (!stream_.is_asking()) ask(true);
    HostResponse response = stream_.answer();
    chunk = std::move(response.bytes);
    ended_ = response.is_last;
    if (!ended_) ask(response.wants_input);
    return true;
  }

  void ask(bool with_input) {
    HostRequest request{.kind = Kind::kDecode, .size = 4 * buffer_bytes_, .codec = codec_};
    Buffer<char>& input = request.input;
    while (with_input && !source_ended_ && input.size() < step_) {
      const size_t wanted = step_ - input.size();
      const size_t got = source_->read({input.spare(wanted), wanted});
      input.resize(input.size() + got);
      source_ended_ = got == 0;
    }
    step_ = std::min(step_ * 4, buffer_bytes_ * 3 / 2);
    request.is_last = source_ended_;
    stream_.ask(std::move(request));
  }

  HostStream stream_;
  std::string codec_;
  std::unique_ptr<ByteStream> source_;
  uint64_t buffer_bytes_;
  uint64_t step_ = std::min(kFirstStep, buffer_bytes_);
  bool source_ended_ = false;
  bool ended_ = false;
};

class TableReader : public RecordReader {
 public:
  TableReader(std::shared_ptr<Host> host, TableRange range, std::shared_ptr<BufferPool> pool,
              std::function<void(uint64_t)> on_first_row)
      : stream_(std::move(host)),
        range_(range),
        row_(range.skip),
        pool_(std::move(pool)),
        on_first_row_(std::move(on_first_row)) {
    ask();
  }

  bool read(RecordBlock& block) override {
    while (ready_.empty()) {
      if (!stream_.is_asking()) return false;
      HostResponse response = stream_.answer();
      if (!response.is_last) ask();
      on_first_row_(response.first_row);
      ready_ = std::move(response.blocks);
    }
    block = std::move(ready_.front());
    ready_.pop_front();
    for (RawRecord& record : block.records) {
      record.line = row_++;
      record.after = {row_, row_};
    }
    return true;
  }

 private:
  void ask() {
    stream_.ask({.kind = Kind::kRows,
                 .file = range_.file,
                 .begin = range_.begin,
                 .end = range_.end,
                 .skip = range_.skip,
                 .pool = pool_});
  }

  HostStream stream_;
  TableRange range_;
  uint64_t row_;
  std::shared_ptr<BufferPool> pool_;
  std::function<void(uint64_t)> on_first_row_;
  std::deque<RecordBlock> ready_;
};

}  // namespace

std::unique_ptr<ByteStream> fetch_from_host(std::shared_ptr<Host> host, size_t file, uint64_t size,
                                            uint64_t offset, uint64_t expected_end, size_t buffer_bytes) {
  return std::make_unique<FetchedStream>(std::move(host), file, size, offset, expected_end, buffer_bytes);
}

std::unique_ptr<RangeStream> fetch_ranges_from_host(std::shared_ptr<Host> host, size_t file,
                                                    size_t buffer_bytes) {
  return std::make_unique<FetchedRanges>(std::move(host), file, buffer_bytes);
}

std::unique_ptr<ByteStream> decode_on_host(std::shared_ptr<Host> host, std::string_view codec,
                                           std::unique_ptr<ByteStream> compressed, size_t buffer_bytes) {
  return std::make_unique<HostDecodedStream>(std::move(host), codec, std::move(compressed), buffer_bytes);
}

std::unique_ptr<RecordReader> read_rows_from_host(std::shared_ptr<Host> host, TableRange range,
                                                  std::shared_ptr<BufferPool> pool,
                                                  std::function<void(uint64_t)> on_first_row) {
  return std::make_unique<TableReader>(std::move(host), range, std::move(pool), std::move(on_first_row));
}

}  // namespace tokenloom
