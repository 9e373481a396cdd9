#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <future>

#include "base/interruption.hpp"
#include "order/workers.hpp"

namespace tokenloom {

// What a long job and its watcher share.
struct JobControl {
  explicit JobControl(size_t threads) : workers(threads, std::max<size_t>(threads, 4)) {}

  size_t threads() const { return workers.encoding.max_threads(); }
  // Calls `work` for each number below `count`, on all the threads, or on more if it `waits` for a network.
  // The first error ends the rest, and is thrown once all have stopped.
  void in_parallel(uint64_t count, bool waits, const std::function<void(uint64_t)>& work);

  Workers workers;
  // The progress, in any unit.
  std::atomic<uint64_t> done = 0;
  std::atomic<uint64_t> total = 0;
};

// Runs on a thread of its own, so that its caller can show progress and stop it.
template <typename Result>
class Job {
 public:
  Job(size_t threads, std::function<Result(JobControl&)> work)
      : work_(std::move(work)), control_(threads), result_(runner_.submit([this] { return run(); })) {}
  ~Job() { cancel(); }

  // Whether it has ended.
  bool wait(std::chrono::milliseconds patience) const {
    return result_.wait_for(patience) == std::future_status::ready;
  }
  double progress() const {
    return static_cast<double>(control_.done) / static_cast<double>(std::max<uint64_t>(1, control_.total));
  }
  // Waits, and throws what stopped the job. For one call only.
  Result take() { return result_.get(); }
  // Does not wait, since threads may be waiting for the host until it closes their channels.
  void cancel() { control_.workers.cancelled = true; }

 private:
  Result run() {
    const InterruptionScope interruption([this] { control_.workers.check_cancelled(); });
    return work_(control_);
  }

  const std::function<Result(JobControl&)> work_;  // It outlives the workers, whose tasks refer into it.
  JobControl control_;
  WorkerPool runner_{1, "tl-survey"};
  std::future<Result> result_;
};

}  // namespace tokenloom
