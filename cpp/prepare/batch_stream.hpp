#pragma once

#include <chrono>
#include <deque>
#include <future>
#include <memory>

#include "base/worker_pool.hpp"
#include "order/mixture/document_order.hpp"
#include "store/batch_reader.hpp"

namespace tokenloom {

// Positions [begin, end) of an order, as batches that threads read ahead. Where a batch ends depends on the
// documents alone. For one caller at a time.
class BatchStream {
 public:
  BatchStream(std::shared_ptr<const BatchReader> reader, DocumentOrder order, uint64_t begin, uint64_t end,
              Framing framing, size_t threads);

  // Null if the next batch does not come in time. Precondition: !done().
  std::shared_ptr<DocumentBatch> take(std::chrono::milliseconds timeout);
  bool done() const {
    return next_position_ == end_ && found_.empty() && places_.empty() && batches_.empty();
  }

 private:
  using Place = BatchReader::Place;

  void find_ahead();
  void read_ahead();

  const std::shared_ptr<const BatchReader> reader_;
  const DocumentOrder order_;
  const Framing framing_;
  uint64_t next_position_;
  const uint64_t end_;
  std::deque<std::future<std::vector<Place>>> found_;
  std::deque<Place> places_;  // Found, and not yet in a batch.
  std::deque<std::future<DocumentBatch>> batches_;
  WorkerPool pool_;  // Last, so that its threads end first.
};

}  // namespace tokenloom
