#pragma once

#include <exception>
#include <list>
#include <memory>
#include <vector>

#include "order/source_stream.hpp"

namespace tokenloom {

// A stretch of one pass over a text source, in its final order.
struct Window {
  uint64_t pass = 0;
  std::shared_ptr<const WindowStart> start;
  std::vector<RawRecord> records;
  std::vector<uint32_t> splits;  // Beside `records`.
  std::vector<std::shared_ptr<const void>> storage;

  std::shared_ptr<const WindowStart> end;        // The start of the window after this one, in the same pass.
  std::shared_ptr<const WindowStart> next_pass;  // Set if the pass ends with this window.
  std::exception_ptr error;                      // Why nothing can be read after `records`.
};

// Whether lanes share a source record by record, each reading all of it, instead of split by split.
bool stripes_records(const RecordInput& input, bool shuffle, uint64_t lanes);

// Cuts one lane's share of a text source into disjoint windows and shuffles each. A window depends only on
// its WindowStart, so a resume reads one window again and nothing before it.
class WindowReader {
 public:
  WindowReader(std::shared_ptr<const RecordInput> input, const StreamOrder& order, const Cursor& from);

  // Must not be called again after a window with an error.
  std::shared_ptr<const Window> read(const Workers& workers);

 private:
  struct Reading {
    OpenSplit place;
    std::unique_ptr<RecordReader> reader;  // Opened on first use.
    std::list<RecordBlock> ahead;
    bool ended = false;        // Nothing follows `ahead`,
    std::exception_ptr error;  // perhaps for this reason.
    RecordBlock block;
    size_t next = 0;
    const void* held = nullptr;  // The storage that the current window last took from this split.
  };

  bool fill(Window& window, WindowStart& start, const Workers& workers);
  bool open_next_split();
  void read_ahead(Reading& reading, const Workers& workers) const;
  bool find_record(Reading& reading, const Workers& workers) const;
  std::string_view take_record(Reading& reading, Window& window) const;
  std::shared_ptr<WindowStart> snapshot() const;

  const std::shared_ptr<const RecordInput> input_;
  const StreamOrder order_;
  const bool striped_;
  uint64_t pass_;
  WindowStart progress_;  // Its `open` lives in `reading_`.
  std::vector<Reading> reading_;
};

}  // namespace tokenloom
