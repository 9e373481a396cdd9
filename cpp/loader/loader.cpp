#include "loader/loader.hpp"

#include <algorithm>
#include <cmath>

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

Step describe(Sequence& sequence, Step::Kind kind) {
  Step step;
  step.kind = kind;
  step.notices = sequence.take_notices();
  step.position = std::make_shared<Position>(sequence.position());
  return step;
}

}  // namespace

Loader::Loader(LoaderOptions options, std::optional<Position> from)
    : options_(checked(std::move(options))),
      reads_text_(std::ranges::any_of(options_.sources, [](const Source& one) { return !one.documents; })),
      workers_(options_.threads, std::max(options_.threads, kLeastReadThreads)),
      producer_(start_thread(
          [this, start = from ? std::move(*from) : first_position(options_)] { produce(start); }, "tl-mix")) {
}

void Loader::produce(const Position& from) {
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
void Loader::produce_steps(Sequence& sequence) {
  while (true) {
    std::unique_lock planning(planning_);
    if (planned_all_) return;
    Slot* slot = nullptr;
    Slot content;
    try {
      slot = &reserve_slot();
      std::optional<std::vector<Row>> rows = sequence.next_step();
      Step step = describe(sequence, rows ? Step::Kind::kBatch : Step::Kind::kEnd);
      const bool wanted = rows && batches_planned_++ >= first_wanted_.load();
      planned_all_ = !rows;
      planning.unlock();
      if (wanted) step.batch = options_.format->collate(*rows);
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

Loader::Slot& Loader::reserve_slot() {
  std::unique_lock lock(mutex_);
  has_room_.wait(lock, [this] {
    return workers_.cancelled || queue_.size() < kLeastQueueSteps ||
           (queue_.size() * batch_bytes_ < (reads_text_ ? kTextQueueBytes : kStoreQueueBytes) &&
            queue_.size() < kQueueSteps);
  });
  workers_.check_cancelled();
  return queue_.emplace_back();
}

void Loader::fill_slot(Slot& slot, Slot content) {
  {
    const std::lock_guard lock(mutex_);
    if (content.step) batch_bytes_ = std::max(batch_bytes_, content.step->batch.bytes());
    slot = std::move(content);
    if (&slot != &queue_.front()) return;
  }
  has_step_.notify_one();
}

void Loader::end_with(const std::exception_ptr& cause) {
  const std::lock_guard lock(mutex_);
  ended_by_ = workers_.cancelled ? std::make_exception_ptr(Cancelled()) : cause;
  has_step_.notify_all();
}

std::optional<Step> Loader::poll(std::chrono::milliseconds patience) {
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
    end_with(nullptr);
    const std::lock_guard lock(mutex_);
    queue_.clear();
  });
}

}  // namespace tokenloom
