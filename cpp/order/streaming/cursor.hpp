#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "tokenloom/mix.hpp"
#include "tokenloom/record.hpp"

namespace tokenloom {

// A split that a lane is part-way through. The last two are for a split that lanes share: see Stripe.
struct OpenSplit {
  uint64_t split = 0;
  ReadPosition position;
  uint64_t countdown = 0;
  std::vector<int64_t> leads;
};

// How many records each split gave to a window. With that the window can be shuffled again as it was, though
// some of its files are gone. Splits are numbered here in the order in which the window met them.
struct WindowShape {
  static constexpr size_t kSums = 32;

  uint64_t splits = 0;
  std::map<uint64_t, uint64_t> unfinished;  // The splits that go on after it.
  // Of the others, split i adds to sum i % kSums, so that a state does not grow with the number of files.
  std::vector<uint64_t> sums;
};

// A split whose file was edited after the lane had opened it, so the lane reads it once more.
struct Reread {
  uint64_t split = 0;
  // Its records that count as given already: those that end by `offset`, and `more` after them.
  uint64_t offset = 0;
  uint64_t more = 0;
  bool is_open = false;
};

// A lane's progress in the files that one change brought.
struct Addition {
  uint64_t first_pass = 0;  // The lane's, when they joined.
  uint64_t opened = 0;
};

// All that it takes to read one window of a text source again.
struct WindowStart {
  uint64_t number = 0;          // Windows of this pass before this one.
  uint64_t records = 0;         // Records in them.
  uint64_t opened = 0;          // Splits that this lane has opened in this pass.
  uint64_t countdown = 0;       // What the last split ended with. Without a shuffle the next starts with it.
  std::vector<OpenSplit> open;  // The one whose turn it is comes first.

  // Of the window that was read from here. The limits outlive a change of weights, which changes later
  // windows, and the digest shows whether the files still hold the same records.
  WindowLimits limits;
  uint64_t digest = 0;
  WindowShape shape;

  // The rest is for a source whose files have changed: see FileHistory.
  std::vector<Addition> additions;  // One for each change that the lane has taken on.
  std::vector<Reread> rereads;
  uint64_t owed = 0;  // Records that come again, since their window or their pass had to start again.
  // For each later change, which came in the middle of this window: the records taken since the one before.
  std::vector<uint64_t> taken_before;
};

// The place of a source's next record, in one lane. The default is the start.
struct Cursor {
  uint64_t pass = 0;
  uint64_t taken = 0;                         // Text: from the window. Store: from the pass.
  std::shared_ptr<const WindowStart> window;  // Null for a store, and before a text's first record.
  uint64_t part = 0;  // Documents already taken from the next record, if it gives several.
};

}  // namespace tokenloom
