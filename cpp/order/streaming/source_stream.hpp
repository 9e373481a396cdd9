#pragma once

#include <limits>
#include <memory>
#include <string>

#include "order/streaming/cursor.hpp"
#include "order/workers.hpp"
#include "tokenloom/source.hpp"

namespace tokenloom {

// Which of a source's records a stream gives, and in what order.
struct StreamOrder {
  uint64_t key = 0;  // The same in all lanes.
  bool shuffle = true;
  WindowLimits window;
  uint64_t lane = 0;
  uint64_t lanes = 1;
  uint64_t version = 1;
  bool dealt_by_count = false;

  // Lane v takes items v, v + V, ... of the endless chain of passes. This is its first place in one of them.
  uint64_t first_place(uint64_t pass, uint64_t items) const {
    return (lane + lanes - (pass % lanes) * (items % lanes) % lanes) % lanes;
  }
};

// How far a stream runs ahead. It never changes what the stream gives.
struct ReadAhead {
  size_t chunks = 2;                                       // Jobs with the encoding threads at a time.
  size_t buffer_bytes = kReaderBufferBytes;                // For each split that is open.
  uint64_t passes = std::numeric_limits<uint64_t>::max();  // Later ones are read only when asked for.
};

// A record, with the document that it became.
struct SourceItem {
  bool ends_pass = false;      // Then this is no record, and only `after` is set.
  bool narrow_window = false;  // It was shuffled with only a small part of its source.
  bool dropped = false;        // The layout's Fit refused the document.
  RecordOutcome outcome;
  std::shared_ptr<const std::string> message;  // The outcome's error or warning.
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
  // Whether next() would return without waiting for more of the source to be read.
  virtual bool has_next_at_hand() const { return true; }
};

// `source` and `workers` must outlive the stream, and the workers must be stopped before `source` goes.
std::unique_ptr<SourceStream> open_text_stream(const Source& source, const StreamOrder& order,
                                               const Cursor& from, ReadAhead ahead, Workers& workers);
std::unique_ptr<SourceStream> open_store_stream(const Source& source, const StreamOrder& order,
                                                const Cursor& from);

}  // namespace tokenloom
