#include "loader/loader.hpp"

#include <algorithm>
#include <cmath>

namespace tokenloom {
namespace {

// Enough for the few milliseconds that a caller may wait for Python's lock.
constexpr size_t kQueueBytes = 32 << 20;
constexpr size_t kQueueSteps = 256;
constexpr size_t kLeastQueueSteps = 2;
// Readers mostly wait on a disk or the network, so there are more of them than cores.
constexpr size_t kLeastReadThreads = 4;

LoaderOptions checked(LoaderOptions options) {
  const auto require = [](bool holds, const char* message) {
    if (!holds) throw RecipeError(message);
  };
  require(!options.sources.empty() && options.format, "a loader needs a source and a row format");
  for (const Source& source : options.sources) {
    require(source.documents || (source.input && source.encoder),
            "a source needs documents, or an input and an encoder");
    require(source.weight > 0 && std::isfinite(source.weight), "a weight must be positive and finite");
  }
  const MixOptions& mix = options.mix;
  require(options.batch_size > 0 && options.threads > 0 && mix.lanes > 0 && mix.run_length > 0,
          "batch_size, threads, lanes and run_length must be at least 1");
  require(options.rank < options.ranks, "the rank must be below the number of ranks");
  require(mix.lanes == 1 || !mix.epochs, "several lanes need an endless run");
  return options;
}

Position first_position(const LoaderOptions& options) {
  Position position;
  for (const uint64_t lane : lanes_of_rank(options.mix.lanes, options.rank, options.ranks, 0)) {
    position.lanes.push_back(LanePosition::start(lane, options.sources.size()));
  }
  return position;
}

}  // namespace

Loader::Loader(LoaderOptions options, std::optional<Position> from)
    : options_(checked(std::move(options))),
      workers_(options_.threads, std::max(options_.threads, kLeastReadThreads)),
      producer_(start_thread(
          [this, start = from ? std::move(*from) : first_position(options_)] { produce(start); }, "tl-mix")) {
}

void Loader::produce(const Position& from) {
  std::exception_ptr ended_by = std::make_exception_ptr(Cancelled());
  try {
    Sequence sequence(options_, from, workers_);
    const auto finish = [&](Step step, Step::Kind kind) {
      step.kind = kind;
      step.notices = sequence.take_notices();
      step.position = std::make_shared<Position>(sequence.position());
      push(std::move(step));
    };
    finish({}, Step::Kind::kStart);
    for (uint64_t number = 0; auto rows = sequence.next_step(); ++number) {
      Step step;
      if (number >= first_wanted_.load()) step.batch = options_.format->collate(*rows);
      if (options_.keep_rows) step.rows = std::move(*rows);
      finish(std::move(step), Step::Kind::kBatch);
    }
    finish({}, Step::Kind::kEnd);
  } catch (...) {
    if (!workers_.cancelled) ended_by = std::current_exception();
  }
  const std::lock_guard lock(mutex_);
  ended_by_ = ended_by;
  has_step_.notify_all();
}

void Loader::push(Step step) {
  std::unique_lock lock(mutex_);
  queued_bytes_ += step.batch.bytes();
  queue_.push_back(std::move(step));
  has_step_.notify_one();
  has_room_.wait(lock, [this] {
    return workers_.cancelled || queue_.size() < kLeastQueueSteps ||
           (queued_bytes_ < kQueueBytes && queue_.size() < kQueueSteps);
  });
  workers_.check_cancelled();
}

std::optional<Step> Loader::poll(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  const auto ready = [this] { return !queue_.empty() || ended_by_; };
  if (!ready() && (patience.count() == 0 || !has_step_.wait_for(lock, patience, ready))) return std::nullopt;
  if (queue_.empty()) std::rethrow_exception(ended_by_);
  Step step = std::move(queue_.front());
  queue_.pop_front();
  queued_bytes_ -= step.batch.bytes();
  batches_taken_ += step.kind == Step::Kind::kBatch;
  lock.unlock();
  has_room_.notify_one();
  return step;
}

Step Loader::next() {
  while (true) {
    if (std::optional<Step> step = poll(std::chrono::hours(1))) return std::move(*step);
  }
}

void Loader::expect_skip(uint64_t steps) {
  const std::lock_guard lock(mutex_);
  first_wanted_ = batches_taken_ + steps;
}

void Loader::stop() {
  std::call_once(stopped_, [this] {
    {
      const std::lock_guard lock(mutex_);
      workers_.cancelled = true;
    }
    has_room_.notify_all();
    workers_.encoding.stop();
    workers_.reading.stop();
    producer_.join();
    const std::lock_guard lock(mutex_);
    queue_.clear();
  });
}

}  // namespace tokenloom
