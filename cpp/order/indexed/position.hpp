#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "order/indexed/planner.hpp"
#include "order/indexed/timeline.hpp"

namespace tokenloom {

// One source in a state.
struct SavedSource {
  PassPlace now;
  PassPlace origin;
  uint64_t rows = 0;        // Given in the whole run.
  uint64_t epoch_lead = 0;  // Its epochs less its passes, if it joined the run late.
  Cut cut;
  uint64_t restart_sweep = 0;   // Where `now` would go back to under another seq_len,
  uint64_t restart_tokens = 0;  // and the tokens that would come again.
};

struct SavedRun {
  uint64_t origin = 0;  // The row of the last change of recipe.
  uint64_t row = 0;
  std::vector<std::optional<SavedSource>> sources;  // Nothing for one that has not begun.
};

// This rank's counts since the last load. A step adds a link instead of copying all the sources'.
struct CountLog {
  std::shared_ptr<const CountLog> earlier;
  std::vector<std::pair<uint32_t, SourceCounts>> added;
  size_t links = 1;

  std::vector<SourceCounts> totals(size_t sources) const;
};

// All that follows from the recipe, the data and the origin. Immutable, but for what SourceRows::locate
// keeps.
class IndexedRun {
 public:
  // Adds to `again` each source's tokens that a new seq_len or layout makes the run give again.
  IndexedRun(const OrderSetup& setup, const SavedRun& from, std::vector<uint64_t>& again);
  static IndexedRun from_start(const OrderSetup& setup) {
    std::vector<uint64_t> again(setup.sources.size());
    return {setup, {0, 0, std::vector<std::optional<SavedSource>>(again.size())}, again};
  }

  const Planner& planner() const { return planner_; }
  const Timeline& timeline() const { return *timeline_; }
  // Of the source's row that has `given` others before it since the origin.
  PassPlace place(uint32_t source, uint64_t given) const;

  SavedRun save(uint64_t row) const;
  // Sets the counts that are the whole run's.
  void count_run(uint64_t row, std::span<SourceCounts> counts) const;

 private:
  Planner planner_;
  std::vector<PassPlace> origins_;
  std::vector<uint64_t> rows_before_;  // Each source's, at the origin.
  std::optional<Timeline> timeline_;
};

// The same on every rank, but for its counts.
class IndexedPosition final : public OrderPosition {
 public:
  // As a state gave it.
  explicit IndexedPosition(SavedRun saved) : saved_(std::move(saved)) {}
  // In a run that is open.
  IndexedPosition(std::shared_ptr<const IndexedRun> run, uint64_t row, std::shared_ptr<const CountLog> log)
      : saved_{0, row, {}}, run_(std::move(run)), log_(std::move(log)) {}
  // From what to_json() gave, with the same freedom as StreamingPosition::from_json. Throws StateError.
  static std::shared_ptr<const IndexedPosition> from_json(const Json& json, uint64_t row, size_t sources);

  Json to_json() const override;
  std::vector<SourceCounts> counts() const override;
  std::shared_ptr<const OrderPosition> after_change() const override;
  size_t own_bytes() const override { return log_ ? log_->added.size() * sizeof log_->added[0] : 0; }
  std::optional<uint64_t> end_row() const override;
  std::shared_ptr<const OrderPosition> at_row(uint64_t row) const override;

  SavedRun saved() const { return run_ ? run_->save(saved_.row) : saved_; }
  const IndexedRun* run() const { return run_.get(); }  // Null until a row source has opened it.
  const std::shared_ptr<const CountLog>& log() const { return log_; }

 private:
  SavedRun saved_;
  std::shared_ptr<const IndexedRun> run_;
  std::shared_ptr<const CountLog> log_;
};

}  // namespace tokenloom
