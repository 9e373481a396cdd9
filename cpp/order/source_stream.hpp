#pragma once

#include <atomic>
#include <limits>
#include <memory>
#include <optional>
#include <string>

#include "base/worker_pool.hpp"
#include "order/cursor.hpp"
#include "store/token_documents.hpp"
#include "tokenloom/document.hpp"
#include "tokenloom/encoder.hpp"
#include "tokenloom/error.hpp"
#include "tokenloom/holdout.hpp"

namespace tokenloom {

// One source of a recipe: either `input` with `encoder`, or `documents`.
struct Source {
  std::string name;
  double weight = 1;
  uint64_t key = 0;  // Sets its random choices apart from other sources'. It stays when others come and go.
  std::optional<TokenId> bos;
  std::optional<TokenId> eos;

  std::shared_ptr<const RecordInput> input;
  std::shared_ptr<const RecordEncoder> encoder;
  bool keep_records = false;

  std::shared_ptr<const TokenDocuments> documents;
  std::optional<TokenId> held_eos;  // What `documents` end in already. One that is nothing else is empty.
  Holdout holdout;                  // For `documents`; an encoder applies its own.

  std::string locate(const Origin& origin) const {
    return documents ? documents->locate(origin.line) : input->locate(origin.split, origin.line);
  }
};

// The threads that run ahead of the mixer. Reading has its own, since it may wait on the network.
struct Workers {
  Workers(size_t encode_threads, size_t read_threads)
      : encoding(encode_threads, "tl-encode"), reading(read_threads, "tl-read") {}

  void check_cancelled() const {
    if (cancelled.load(std::memory_order_relaxed)) throw Cancelled();
  }

  std::atomic<bool> cancelled = false;
  WorkerPool encoding;
  WorkerPool reading;
};

// Which of a source's records a stream gives, and in what order.
struct StreamOrder {
  uint64_t key = 0;  // The same in all lanes.
  bool shuffle = true;
  WindowLimits window;
  uint64_t lane = 0;
  uint64_t lanes = 1;

  // Lane v takes items v, v + V, ... of the endless chain of passes. This is its first place in one of them.
  uint64_t first_place(uint64_t pass, uint64_t items) const {
    return (lane + lanes - (pass % lanes) * (items % lanes) % lanes) % lanes;
  }
};

// How far a stream runs ahead. It never changes what the stream gives.
struct ReadAhead {
  size_t chunks = 2;
  uint64_t passes = std::numeric_limits<uint64_t>::max();  // Later ones are read only when asked for.
};

struct SourceItem {
  bool ends_pass = false;  // Then this is no record, and only `after` is set.
  RecordOutcome outcome;
  const std::string* error = nullptr;  // Lives in document.storage.
  Document document;
  Cursor after;
};

// One source's records in one lane, pass after pass without end. Used by one thread.
class SourceStream {
 public:
  virtual ~SourceStream() = default;

  // Starts reading ahead, without waiting.
  virtual void start() {}
  // Throws StateError if the data at the cursor is not what it was when the cursor was saved.
  virtual void verify() {}
  virtual SourceItem next() = 0;
};

// `source` and `workers` must outlive the stream, and the workers must be stopped before `source` goes.
std::unique_ptr<SourceStream> open_text_stream(const Source& source, const StreamOrder& order,
                                               const Cursor& from, ReadAhead ahead, Workers& workers);
std::unique_ptr<SourceStream> open_store_stream(const Source& source, const StreamOrder& order,
                                                const Cursor& from);

}  // namespace tokenloom
