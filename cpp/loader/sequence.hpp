#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "order/row_source.hpp"
#include "tokenloom/loader.hpp"

namespace tokenloom {

// Cuts an order's rows into steps, each of `batch_size` rows for every rank.
class Sequence {
 public:
  // `options` and `workers` must outlive it. Throws StateError if `from` does not fit the data.
  Sequence(const LoaderOptions& options, Position from, Workers& workers);

  // This rank's rows of the next step, filler included, or nothing at the end. Rows that are not `wanted` are
  // passed over, and none are given.
  std::optional<std::vector<Row>> next_step(bool wanted);

  const Position& position() const { return position_; }
  std::vector<Notice> take_notices() { return rows_->take_notices(); }

 private:
  uint64_t rows_left() const;

  const LoaderOptions& options_;
  Position position_;
  std::unique_ptr<RowSource> rows_;
};

}  // namespace tokenloom
