#pragma once

#include <cstdint>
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
};

// The place of a source's next record, in one lane. The default is the start.
struct Cursor {
  uint64_t pass = 0;
  uint64_t taken = 0;                         // Text: from the window. Store: from the pass.
  std::shared_ptr<const WindowStart> window;  // Null for a store, and before a text's first record.
  uint64_t part = 0;  // Documents already taken from the next record, if it gives several.
};

}  // namespace tokenloom
