#pragma once

#include <exception>
#include <list>
#include <memory>
#include <vector>

#include "order/streaming/split_queue.hpp"

namespace tokenloom {

// A stretch of one pass over a text source, in its final order.
struct Window {
  uint64_t pass = 0;
  std::shared_ptr<const WindowStart> start;
  std::vector<RawRecord> records;
  std::vector<uint32_t> splits;  // Beside `records`.
  std::vector<uint64_t> passes;  // Likewise, but only if the source's files have changed.
  std::vector<std::shared_ptr<const void>> storage;
  bool is_narrow = false;  // It is a small part of a source of few splits, which is thus barely shuffled.

  std::shared_ptr<const WindowStart> end;        // The start of the window after this one, in the same pass.
  std::shared_ptr<const WindowStart> next_pass;  // Set if the pass ends with this window.
  std::exception_ptr error;                      // Why nothing can be read after `records`.

  // For the first window after a change of files.
  bool lacks_taken = false;  // The records before the cursor are left out.
  bool starts_anew = false;  // The first record is not the one at the cursor.

  // How often a record has been given before. A file that joined the run late has had fewer passes.
  uint64_t pass_of(size_t record) const { return passes.empty() ? pass : passes[record]; }
  // `keeps` is asked about each record's number in turn.
  void keep_only(const std::function<bool(size_t)>& keeps);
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
    uint64_t number = 0;         // Among the current window's splits.
    uint64_t given = 0;          // To the current window.
  };
  // Records of a file that is no longer as it was, which hold their places while a window is shuffled again.
  struct StandIns {
    uint64_t count = 0;
    bool end_split = false;
  };
  struct CannotReplay {
    uint64_t split;
  };

  std::shared_ptr<Window> read_next(const Workers& workers);
  bool fill(Window& window, WindowStart& start, const Workers& workers);
  void go_to(WindowStart start);
  void count_passes(Window& window);
  // These three are in window_replay.cpp.
  std::shared_ptr<Window> read_across_changes(const Workers& workers);
  std::shared_ptr<Window> replay(const WindowStart& start, const Workers& workers);
  void find_stand_ins(const WindowStart& start, const Workers& workers);

  void add_reading(OpenSplit place);
  bool open_next_split();
  bool is_narrow(const Window& window) const;
  void read_ahead(Reading& reading, const Workers& workers) const;
  bool find_record(Reading& reading, const Workers& workers) const;
  std::string_view take_record(Reading& reading, Window& window);
  std::shared_ptr<WindowStart> snapshot() const;

  const std::shared_ptr<const RecordInput> input_;
  const StreamOrder order_;
  const size_t buffer_bytes_;
  SplitQueue queue_;
  WindowStart progress_;  // Its `open` lives in `reading_`.
  std::vector<Reading> reading_;
  // If files have changed since the cursor's window was read: the records taken since the last change that it
  // knows of, or nothing if none of the window was taken.
  std::optional<uint64_t> taken_;
  std::map<uint64_t, StandIns> stand_ins_;  // By split.
  std::optional<uint64_t> replayed_records_;
};

}  // namespace tokenloom
