#pragma once

#include <cstdint>
#include <vector>

#include "order/mixer.hpp"
#include "rows/row_format.hpp"
#include "tokenloom/json.hpp"

namespace tokenloom {

// What one source has put into rows.
struct EmitCounts {
  uint64_t documents = 0;
  uint64_t tokens = 0;
  uint64_t overlap = 0;
  uint64_t padding = 0;            // A row's padding goes to the source of its last piece.
  uint64_t dropped_documents = 0;  // In a last step that was dropped. No state holds these two.
  uint64_t dropped_tokens = 0;
};

// Where one lane stands between two rows. It holds no buffers, only the way back to them.
struct LanePosition {
  uint64_t lane = 0;
  MixState anchor;
  LayoutPosition layout;
  std::vector<EmitCounts> emitted;
  MixState front;  // For its counts. No state holds it, since resuming draws up to it again.

  static LanePosition start(uint64_t lane, size_t sources);

  // Prepares for another recipe: goes back to the anchor, counting the documents that will come again, and
  // lets shares count from there. Sources that have not begun join in the current epoch.
  void restart_at_anchor();

  // {"sources": [...], ...}. A caller may reorder the sources, and put null for a new one.
  Json to_json() const;
  // Throws StateError.
  static LanePosition from_json(uint64_t lane, const Json& json);
};

// The position after a step, as far as one rank knows it.
struct Position {
  uint64_t row = 0;  // Rows of the whole sequence that lie before it.
  uint64_t filler_rows = 0;
  uint64_t dropped_rows = 0;
  std::vector<LanePosition> lanes;

  // The counts of each source, summed over the lanes: a list of objects.
  Json source_counts() const;
};

}  // namespace tokenloom
