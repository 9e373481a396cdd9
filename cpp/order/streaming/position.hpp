#pragma once

#include <memory>
#include <vector>

#include "order/row_source.hpp"
#include "order/streaming/cursor.hpp"

namespace tokenloom {

// How far one lane has come in one source.
struct SourceProgress {
  Cursor cursor;
  uint64_t epochs = 0;     // Passes finished, counted from the epoch in which the source joined.
  uint64_t units = 0;      // Tokens or documents given since the shares began to count.
  uint64_t documents = 0;  // Given to the packer.
  uint64_t barren = 0;     // Ends of a pass since it last gave a document.
  ReadCounts counts;
};

// With `run_length`: the documents still to be taken from the source that was last chosen.
struct Run {
  uint64_t source = 0;
  uint64_t left = 0;
};

// The phase that holds from a lane's document on, which is counted from its anchor.
struct PhaseMark {
  uint64_t document = 0;
  uint64_t phase = 0;
};

struct SourcePosition {
  SourceProgress anchor;
  // As stats() shows them, so `read` includes the documents past the anchor. No state holds those: resuming
  // draws them again.
  SourceCounts counts;
  // The records past the anchor that were excluded, each by the number read before it. See Exclusions.
  std::vector<uint64_t> excluded;
};

// Where one lane stands between two rows. Positions share the sources and lanes that did not move between
// them.
struct LanePosition {
  uint64_t lane = 0;
  std::vector<std::shared_ptr<const SourcePosition>> sources;
  Run run;  // At the anchor.
  PackerPosition packer;
  // The anchor's phase, and the changes among the documents past it, which a resume draws again. The last
  // mark stands after those. Empty until a run with phases draws a document.
  std::vector<PhaseMark> phases;

  static LanePosition start(uint64_t lane, size_t sources);
  bool is_at_start() const;
};

class StreamingPosition final : public OrderPosition {
 public:
  using Lanes = std::vector<std::shared_ptr<const LanePosition>>;

  explicit StreamingPosition(Lanes lanes, size_t own_bytes = 0)
      : lanes_(std::move(lanes)), own_bytes_(own_bytes) {}
  // From what to_json() gave. A caller may reorder a lane's "sources", and put null for one that has not
  // begun. A lane that is null stands at its start, with `sources` sources. Throws StateError.
  static std::shared_ptr<const StreamingPosition> from_json(const Json& json, size_t sources);

  Json to_json() const override;
  std::vector<SourceCounts> counts() const override;
  // Goes back to the anchors, counting the documents that will come again, and lets shares count from there.
  // Sources that have not begun join in the current epoch.
  std::shared_ptr<const OrderPosition> after_change() const override;
  size_t own_bytes() const override { return own_bytes_; }

  const Lanes& lanes() const { return lanes_; }

 private:
  Lanes lanes_;
  size_t own_bytes_;
};

}  // namespace tokenloom
