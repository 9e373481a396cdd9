#pragma once

#include <memory>
#include <span>

#include "order/fit.hpp"
#include "order/mixer.hpp"
#include "tokenloom/batch.hpp"
#include "tokenloom/row.hpp"

namespace tokenloom {

// With the mixer's anchor, all that a layout needs to go on. The default is a fresh start at the anchor.
struct LayoutPosition {
  uint64_t offset = 0;   // Tokens of the anchor's document that lie before the next row.
  uint64_t done = 0;     // What has been emitted past that point, in the layout's own unit.
  uint64_t ordinal = 0;  // Counts what the layout draws random numbers for. It survives a change of recipe.
};

// Plans one lane's rows from its documents, looking only at their lengths. Between calls it has released
// every document that lies wholly before the next row.
class Layout {
 public:
  virtual ~Layout() = default;

  // Fills an empty row, or returns false at the end.
  virtual bool next(Row& row) = 0;
  virtual LayoutPosition position() const = 0;
};

// A layout with its objective: how documents become rows, and rows a batch. Immutable.
class RowFormat {
 public:
  virtual ~RowFormat() = default;

  virtual Fit fit() const = 0;
  // Draws again the documents that a layout at `from` held. The mixer must outlive the result.
  virtual std::unique_ptr<Layout> open(Mixer& mixer, const LayoutPosition& from) const = 0;
  // May be called by several threads at once.
  virtual Batch collate(std::span<const Row> rows) const = 0;
};

}  // namespace tokenloom
