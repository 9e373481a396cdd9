#pragma once

#include <memory>
#include <vector>

#include "order/indexed/source_rows.hpp"
#include "order/row_source.hpp"

namespace tokenloom {

// Says how a source's rows are cut, so that a resume can tell what a new recipe has changed.
struct Cut {
  uint64_t line = 0;  // With the same line, passes have the same sweeps.
  uint64_t rows = 0;  // With the same rows too, they have the same rows.
};

// A planned row, and what it adds to its source's counts.
struct PlannedRow {
  uint32_t source = 0;
  Row row;
  SourceCounts counts;
};

// Plans any row of any source, with the objective applied. It holds all that it needs, so a position may keep
// it.
class Planner {
 public:
  // Throws DataError if a source has no row.
  explicit Planner(const OrderSetup& setup);

  SourceRows& rows(uint32_t source) const { return *entries_[source]->rows; }
  const Source& source(uint32_t source) const { return entries_[source]->source; }
  Cut cut(uint32_t source) const { return entries_[source]->cut; }
  uint64_t tokens_per_row(uint32_t source) const { return entries_[source]->tokens_per_row; }

  // Thread-safe. `layout` is the setup's.
  PlannedRow plan(uint32_t source, const RowAddress& address, const Layout& layout) const;

 private:
  struct Entry {
    Source source;
    uint64_t key = 0;
    uint64_t room = 0;  // Tokens of each row that are kept for the transform's markers.
    uint64_t tokens_per_row = 0;
    Cut cut;
    std::unique_ptr<SourceRows> rows;
  };

  void add_source(const OrderSetup& setup, uint32_t number,
                  const std::shared_ptr<const RowPattern>& examples);
  void transform_pieces(const Entry& entry, Row& row, uint64_t key) const;

  std::shared_ptr<const DocumentTransform> transform_;
  std::vector<std::unique_ptr<Entry>> entries_;
};

}  // namespace tokenloom
