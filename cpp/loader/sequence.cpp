#include "loader/sequence.hpp"

#include <algorithm>

#include "loader/options.hpp"
#include "order/indexed/indexed_order.hpp"
#include "order/streaming/streaming_order.hpp"

namespace tokenloom {

Sequence::Sequence(const LoaderOptions& options, Position from, Workers& workers)
    : options_(options), position_(std::move(from)) {
  const OrderSetup setup = order_setup(options, workers);
  const OrderPosition* order = position_.order.get();
  rows_ =
      options.mix.indexed
          ? open_indexed_order(setup, order, true)
          : open_streaming_order(setup, order, rows_left() > 0 ? std::optional(position_.row) : std::nullopt);
  position_.order = rows_->save();
}

uint64_t Sequence::rows_left() const {
  return options_.max_rows ? *options_.max_rows - std::min(*options_.max_rows, position_.row) : UINT64_MAX;
}

std::optional<std::vector<Row>> Sequence::next_step(bool wanted) {
  std::vector<Row> own(wanted ? options_.batch_size : 0);
  const uint64_t full = options_.batch_size * options_.ranks;
  const uint64_t rows = rows_->plan(position_.row, std::min(full, rows_left()), own);
  if (rows > 0 && rows < full && options_.drop_last) {
    position_.dropped_rows = rows;
    position_.order = rows_->save_as_dropped();
    return std::nullopt;
  }
  position_.order = rows_->save();
  if (rows == 0) return std::nullopt;
  position_.row += rows;
  position_.filler_rows += full - rows;
  return own;
}

}  // namespace tokenloom
