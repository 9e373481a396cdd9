#pragma once

#include <atomic>

#include "base/worker_pool.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom {

// The threads that work ahead of an order, for all its sources. Reading has its own, since it may wait on the
// network.
struct Workers {
  Workers(size_t encode_threads, size_t read_threads)
      : encoding(encode_threads, "tl-encode"), reading(read_threads, "tl-read") {}

  void check_cancelled() const {
    if (cancelled.load(std::memory_order_relaxed)) throw Cancelled();
  }

  std::atomic<bool> cancelled = false;
  WorkerPool encoding;
  WorkerPool reading;
};

}  // namespace tokenloom
