#pragma once

#include <memory>
#include <span>
#include <vector>

#include "order/counts.hpp"
#include "order/workers.hpp"
#include "packing/layout.hpp"
#include "tokenloom/json.hpp"
#include "tokenloom/mix.hpp"
#include "tokenloom/source.hpp"

namespace tokenloom {

// Where an order stands between two rows, in that order's own terms. Immutable, so any number of row sources
// may start from one.
class OrderPosition {
 public:
  virtual ~OrderPosition() = default;

  // An object with a member for each lane that this rank knows, named by its number.
  virtual Json to_json() const = 0;
  // For each source, summed over those lanes.
  virtual std::vector<SourceCounts> counts() const = 0;
  // The same place, for a recipe that has changed: it gives up whatever depends on the old layout or weights.
  virtual std::shared_ptr<const OrderPosition> after_change() const = 0;
  // Roughly the memory that it does not share with the position saved before it.
  virtual size_t own_bytes() const = 0;

  // Where the run ends, if the order knows that without going through the rows. Then it can seek, too.
  virtual std::optional<uint64_t> end_row() const { return std::nullopt; }
  // Precondition: there is an end_row(), and `row` lies between the last change of recipe and that.
  virtual std::shared_ptr<const OrderPosition> at_row(uint64_t /*row*/) const { return nullptr; }
};

// What an order is opened with. All of it must outlive the row source.
struct OrderSetup {
  std::span<const Source> sources;
  const MixOptions& mix;
  const Layout& layout;
  uint64_t round = 0;
  uint64_t rank = 0;
  uint64_t ranks = 1;
  Workers& workers;
};

// An order, as batching sees it: it plans the rows of the sequence, and says where it stands. Used by one
// thread at a time.
class RowSource {
 public:
  virtual ~RowSource() = default;

  // Moves past the `count` rows from row `first`, where it stands, and plans this rank's among them into
  // `own`: rows first + rank, first + rank + ranks, and so on. With no room in `own` it only seeks. Returns
  // how many of the rows there are, which is fewer only at the end of the run.
  virtual uint64_t plan(uint64_t first, uint64_t count, std::span<Row> own) = 0;

  virtual std::shared_ptr<const OrderPosition> save() = 0;
  // The place of the last save(), with the rows planned since then counted as dropped.
  virtual std::shared_ptr<const OrderPosition> save_as_dropped() = 0;

  virtual std::vector<Notice> take_notices() = 0;
};

}  // namespace tokenloom
