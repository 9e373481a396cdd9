#include "loader/row_reader.hpp"

#include "loader/options.hpp"
#include "loader/row_format.hpp"
#include "order/indexed/indexed_order.hpp"

namespace tokenloom {

RowReader::RowReader(LoaderOptions options) : options_(std::move(options)), workers_(options_.threads, 0) {
  check_options(options_);
  rows_ = open_indexed_order(order_setup(options_, workers_), nullptr, false);
  start_.order = rows_->save();
}

Batch RowReader::read(uint64_t row) {
  Row planned;
  {
    const std::lock_guard lock(mutex_);
    rows_->plan(row, 1, {&planned, 1});
    rows_->save();  // Or its counts would pile up.
  }
  return options_.format->batcher->fill({&planned, 1});
}

}  // namespace tokenloom
