#pragma once

#include <memory>
#include <mutex>

#include "order/row_source.hpp"
#include "tokenloom/loader.hpp"

namespace tokenloom {

// Any row of the indexed order, made on the caller's thread when it is asked for. Thread-safe.
class RowReader {
 public:
  explicit RowReader(LoaderOptions options);

  // At row 0. It knows where the run ends.
  const Position& start() const { return start_; }
  // A batch of this row alone.
  Batch read(uint64_t row);

 private:
  const LoaderOptions options_;
  Workers workers_;
  std::mutex mutex_;
  std::unique_ptr<RowSource> rows_;
  Position start_;
};

}  // namespace tokenloom
