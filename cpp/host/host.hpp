#pragma once

#include <atomic>
#include <deque>
#include <functional>

#include "base/channel.hpp"
#include "io/buffer_pool.hpp"
#include "io/range_stream.hpp"
#include "tokenloom/record.hpp"

namespace tokenloom {

// The host is the Python package, which does for the engine what needs a library: downloads, most codecs
// and tables. A request is one step of a stream, and a stream has one request under way at a time.
struct HostRequest {
  enum class Kind : uint8_t {
    kFetch,   // `size` bytes of a remote file from `begin`; later steps will probably go on to `end`.
    kDecode,  // About `size` more decoded bytes, given more `input`. `is_last`: the input has ended.
    kRows,    // The next rows of a table's split, which spans `begin` to `end`, after its first `skip` rows.
    kRange,   // `size` bytes of a remote file from `begin`. It is part of no stream.
    kClose,
  };

  Kind kind = Kind::kClose;
  size_t file = 0;
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t size = 0;
  uint64_t skip = 0;
  std::string codec = {};
  Buffer<char> input = {};
  bool is_last = false;
  std::shared_ptr<BufferPool> pool = nullptr;  // For the blocks of rows.

  size_t source = 0;
  uint64_t stream = 0;                                     // Numbered within its source.
  std::shared_ptr<std::atomic<bool>> abandoned = nullptr;  // Set once the stream needs no more answers.
};

struct HostResponse {
  Buffer<char> bytes;
  std::string version;  // Of a range: names the file and what its server now holds.
  bool wants_input = false;
  std::deque<RecordBlock> blocks;  // Their records are not numbered yet.
  uint64_t first_row = 0;          // The split's, in its file.
  bool is_last = false;
};

using HostChannel = Channel<HostRequest, HostResponse>;

// One source's end of the channel, which all the sources of a loader or a job share.
class Host {
 public:
  Host(std::shared_ptr<HostChannel> channel, size_t source) : channel_(std::move(channel)), source_(source) {}

  HostChannel& channel() const { return *channel_; }
  size_t source() const { return source_; }
  uint64_t new_stream() { return ++streams_; }

 private:
  std::shared_ptr<HostChannel> channel_;
  size_t source_;
  std::atomic<uint64_t> streams_ = 0;
};

// The host has given up on a file. Unlike damage, that is no reason to try another reader.
class DownloadError : public DataError {
 public:
  using DataError::DataError;
};

// Each of these asks for its next chunk while the caller works through the last.

// A remote file of `size` bytes, from `offset` on. It reads ahead only as far as `expected_end`.
std::unique_ptr<ByteStream> fetch_from_host(std::shared_ptr<Host> host, size_t file, uint64_t size,
                                            uint64_t offset, uint64_t expected_end, size_t buffer_bytes);
// Throws DownloadError.
std::unique_ptr<RangeStream> fetch_ranges_from_host(std::shared_ptr<Host> host, size_t file,
                                                    size_t buffer_bytes);
std::unique_ptr<ByteStream> decode_on_host(std::shared_ptr<Host> host, std::string_view codec,
                                           std::unique_ptr<ByteStream> compressed, size_t buffer_bytes);

struct TableRange {
  size_t file = 0;
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t skip = 0;
};

// `on_first_row` learns where the split starts in its file.
std::unique_ptr<RecordReader> read_rows_from_host(std::shared_ptr<Host> host, TableRange range,
                                                  std::shared_ptr<BufferPool> pool,
                                                  std::function<void(uint64_t)> on_first_row);

}  // namespace tokenloom
