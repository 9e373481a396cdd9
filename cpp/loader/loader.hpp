#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>

#include "loader/sequence.hpp"

namespace tokenloom {

struct Step {
  enum class Kind : uint8_t { kStart, kBatch, kEnd };

  Kind kind = Kind::kStart;
  Batch batch;
  std::vector<Row> rows;  // Only with LoaderOptions::keep_rows.
  std::vector<Notice> notices;
  // After this step. It travels with the batch, so prefetching never shows in a checkpoint.
  std::shared_ptr<const Position> position;
};

// Runs a Sequence ahead of its caller. The steps are one kStart, once the position has been checked against
// the data, then a kBatch for each step, then one kEnd if the run is finite.
class Loader {
 public:
  // Starts at row 0, or at `from`. Throws RecipeError if the options cannot work.
  explicit Loader(LoaderOptions options, std::optional<Position> from = std::nullopt);
  ~Loader() { stop(); }

  // The next step, or nothing if none is ready in time. Rethrows what stopped the sequence, after every step
  // before it. After kEnd or stop() it throws Cancelled.
  std::optional<Step> poll(std::chrono::milliseconds patience);
  Step next();

  // The caller will discard the next `steps` batches, so they need not be filled.
  void expect_skip(uint64_t steps);

  // Waits for the threads. Channels that the sources use must be closed first.
  void stop();

  const LoaderOptions& options() const { return options_; }

 private:
  struct Slot {
    std::optional<Step> step;  // Set once it is filled,
    std::exception_ptr error;  // unless that failed.
  };

  void produce(const Position& from);
  void produce_steps(Sequence& sequence);
  Slot& reserve_slot();
  void fill_slot(Slot& slot, Slot content);
  void end_with(const std::exception_ptr& cause);

  const LoaderOptions options_;
  const bool reads_text_;
  Workers workers_;
  std::atomic<uint64_t> first_wanted_ = 0;

  std::mutex planning_;  // Guards the sequence, and these two.
  uint64_t batches_planned_ = 0;
  bool planned_all_ = false;

  std::mutex mutex_;
  std::condition_variable has_step_;
  std::condition_variable has_room_;
  std::deque<Slot> queue_;
  size_t batch_bytes_ = 0;  // Of the largest so far.
  uint64_t batches_taken_ = 0;
  std::exception_ptr ended_by_;

  std::once_flag stopped_;
  std::thread producer_;
};

}  // namespace tokenloom
