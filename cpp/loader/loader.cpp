#include "tokenloom/loader.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "loader/options.hpp"
#include "loader/row_format.hpp"
#include "loader/sequence.hpp"
#include "store/token_documents.hpp"

namespace tokenloom {
namespace {

// Enough for the few milliseconds that a caller may wait for Python's lock.
constexpr size_t kTextQueueBytes = 32 << 20;
// Filling batches is all the work that stores take, and goes faster while they stay in the CPU's cache.
constexpr size_t kStoreQueueBytes = 8 << 20;
constexpr size_t kQueueSteps = 256;
constexpr size_t kLeastQueueSteps = 2;
// More would only compete for memory bandwidth.
constexpr size_t kMostFillThreads = 4;
// Readers mostly wait on a disk or the network, so there are more of them than cores.
constexpr size_t kLeastReadThreads = 4;

size_t bytes_of(const Step& step) { return step.batch.bytes() + step.position->order->own_bytes(); }

Step describe(Sequence& sequence, Step::Kind kind) {
  Step step;
  step.kind = kind;
  step.notices = sequence.take_notices();
  step.position = std::make_shared<Position>(sequence.position());
  return step;
}

}  // namespace

// Runs a Sequence on a thread of its own, and queues the steps.
class Loader::Prefetcher {
 public:
  Prefetcher(LoaderOptions options, Position from)
      : options_(std::move(options)),
        reads_text_(std::ranges::any_of(options_.sources, [](const Source& one) { return !one.documents; })),
        workers_(options_.threads, std::max(options_.threads, kLeastReadThreads)),
        producer_(start_thread([this, from = std::move(from)] { produce(from); }, "tl-mix")) {}
  ~Prefetcher() { stop(); }

  std::optional<Step> poll(std::chrono::milliseconds patience);
  void expect_skip(uint64_t steps);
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
  size_t step_bytes_ = 0;  // Of the largest batch so far, with its position.
  uint64_t batches_taken_ = 0;
  std::exception_ptr ended_by_;

  std::once_flag stopped_;
  std::thread producer_;
};

void Loader::Prefetcher::produce(const Position& from) {
  try {
    Sequence sequence(options_, from, workers_);
    fill_slot(reserve_slot(), {describe(sequence, Step::Kind::kStart), nullptr});
    // Stores leave the workers nothing to tokenize, so they help to fill batches.
    WorkerPool helpers(reads_text_ ? 0 : std::min(options_.threads, kMostFillThreads) - 1, "tl-mix");
    for (size_t i = 0; i < helpers.max_threads(); ++i) helpers.submit([&] { produce_steps(sequence); });
    produce_steps(sequence);
  } catch (...) {
    end_with(std::current_exception());
  }
}

// Steps are planned one at a time, which fixes their places in the queue, and filled side by side.
void Loader::Prefetcher::produce_steps(Sequence& sequence) {
  while (true) {
    std::unique_lock planning(planning_);
    if (planned_all_) return;
    Slot* slot = nullptr;
    Slot content;
    try {
      slot = &reserve_slot();
      const bool wanted = batches_planned_++ >= first_wanted_.load();
      std::optional<std::vector<Row>> rows = sequence.next_step(wanted);
      Step step = describe(sequence, rows ? Step::Kind::kBatch : Step::Kind::kEnd);
      planned_all_ = !rows;
      planning.unlock();
      if (rows && wanted) step.batch = options_.format->batcher->fill(*rows);
      if (rows && options_.keep_rows) step.rows = std::move(*rows);
      content.step = std::move(step);
    } catch (...) {
      if (planning) planned_all_ = true;
      content.error = workers_.cancelled ? std::make_exception_ptr(Cancelled()) : std::current_exception();
      if (slot == nullptr) return end_with(content.error);
    }
    fill_slot(*slot, std::move(content));
  }
}

Loader::Prefetcher::Slot& Loader::Prefetcher::reserve_slot() {
  std::unique_lock lock(mutex_);
  has_room_.wait(lock, [this] {
    return workers_.cancelled || queue_.size() < kLeastQueueSteps ||
           (queue_.size() * step_bytes_ < (reads_text_ ? kTextQueueBytes : kStoreQueueBytes) &&
            queue_.size() < kQueueSteps);
  });
  workers_.check_cancelled();
  return queue_.emplace_back();
}

void Loader::Prefetcher::fill_slot(Slot& slot, Slot content) {
  {
    const std::lock_guard lock(mutex_);
    if (content.step && content.step->kind == Step::Kind::kBatch)
      step_bytes_ = std::max(step_bytes_, bytes_of(*content.step));
    slot = std::move(content);
    if (&slot != &queue_.front()) return;
  }
  has_step_.notify_one();
}

void Loader::Prefetcher::end_with(const std::exception_ptr& cause) {
  const std::lock_guard lock(mutex_);
  ended_by_ = workers_.cancelled ? std::make_exception_ptr(Cancelled()) : cause;
  has_step_.notify_all();
}

std::optional<Step> Loader::Prefetcher::poll(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  const auto ready = [this] {
    return ended_by_ || (!queue_.empty() && (queue_.front().step || queue_.front().error));
  };
  if (!ready() && (patience.count() == 0 || !has_step_.wait_for(lock, patience, ready))) return std::nullopt;
  if (ended_by_) std::rethrow_exception(ended_by_);
  if (queue_.front().error) std::rethrow_exception(queue_.front().error);
  Step step = std::move(*queue_.front().step);
  queue_.pop_front();
  batches_taken_ += step.kind == Step::Kind::kBatch;
  if (step.kind == Step::Kind::kEnd) ended_by_ = std::make_exception_ptr(Cancelled());
  lock.unlock();
  has_room_.notify_one();
  return step;
}

void Loader::Prefetcher::expect_skip(uint64_t steps) {
  const std::lock_guard lock(mutex_);
  first_wanted_ = batches_taken_ + steps;
}

void Loader::Prefetcher::stop() {
  std::call_once(stopped_, [this] {
    {
      const std::lock_guard lock(mutex_);
      workers_.cancelled = true;
    }
    has_room_.notify_all();
    workers_.encoding.stop();
    workers_.reading.stop();
    producer_.join();
    for (const Source& source : options_.sources) {
      if (source.documents) source.documents->release();
    }
    end_with(nullptr);
    const std::lock_guard lock(mutex_);
    queue_.clear();
  });
}

Loader::Loader(LoaderOptions options, std::optional<Position> from) {
  check_options(options);
  prefetcher_ = std::make_unique<Prefetcher>(std::move(options), std::move(from).value_or(Position()));
}

Loader::~Loader() = default;

std::optional<Step> Loader::poll(std::chrono::milliseconds patience) { return prefetcher_->poll(patience); }

Step Loader::next() {
  while (true) {
    if (std::optional<Step> step = poll(std::chrono::hours(1))) return std::move(*step);
  }
}

void Loader::expect_skip(uint64_t steps) { prefetcher_->expect_skip(steps); }

void Loader::stop() { prefetcher_->stop(); }

const LoaderOptions& Loader::options() const { return prefetcher_->options(); }

}  // namespace tokenloom
