#pragma once

#include <exception>
#include <list>
#include <memory>
#include <vector>

#include "order/streaming/lane_share.hpp"

namespace tokenloom {

// A stretch of one pass over a text source, in its final order.
struct Window {
  uint64_t pass = 0;
  std::shared_ptr<const WindowStart> start;
  std::vector<RawRecord> records;
  std::vector<uint32_t> splits;  // Beside `records`.
  std::vector<std::shared_ptr<const void>> storage;
  bool is_narrow = false;  // It is a small part of a source of few splits, which is thus barely shuffled.

  std::shared_ptr<const WindowStart> end;        // The start of the window after this one, in the same pass.
  std::shared_ptr<const WindowStart> next_pass;  // Set if the pass ends with this window.
  std::exception_ptr error;                      // Why nothing can be read after `records`.
};

// Cuts one lane's share of a text source into disjoint windows and shuffles each. A window depends only on
// its WindowStart, so a resume reads one window again and nothing before it.
class WindowReader {
 public:
  WindowReader(std::shared_ptr<const RecordInput> input, const StreamOrder& order, const Cursor& from,
               size_t buffer_bytes);

  // Must not be called again after a window with an error.
  std::shared_ptr<const Window> read(const Workers& workers);

 private:
  struct Reading {
    OpenSplit place;
    Stripe stripe;
    std::unique_ptr<RecordReader> reader;  // Opened on first use.
    std::list<RecordBlock> ahead;
    bool ended = false;        // Nothing follows `ahead`,
    std::exception_ptr error;  // perhaps for this reason.
    RecordBlock block;
    size_t next = 0;
    const void* held = nullptr;  // The storage that the current window last took from this split.
  };

  const LaneShare& share();
  bool fill(Window& window, WindowStart& start, const Workers& workers);
  void add_reading(OpenSplit place);
  bool open_next_split();
  bool is_narrow(const Window& window) const;
  void read_ahead(Reading& reading, const Workers& workers) const;
  bool find_record(Reading& reading, const Workers& workers) const;
  std::string_view take_record(Reading& reading, Window& window) const;
  std::shared_ptr<WindowStart> snapshot() const;

  const std::shared_ptr<const RecordInput> input_;
  const StreamOrder order_;
  const size_t buffer_bytes_;
  uint64_t pass_;
  std::optional<LaneShare> share_;  // Of this pass. Made on first use, since it goes through all the splits.
  WindowStart progress_;            // Its `open` lives in `reading_`.
  std::vector<Reading> reading_;
};

}  // namespace tokenloom
