#include "order/indexed/indexed_order.hpp"

#include <algorithm>
#include <deque>

#include "order/indexed/position.hpp"
#include "store/token_documents.hpp"

namespace tokenloom {
namespace {

// A remote row takes a few requests, one after another, so this many are under way at a time.
constexpr size_t kRowsAhead = 48;
// A longer log is summed up.
constexpr size_t kMostLinks = 256;

class IndexedOrder final : public RowSource {
 public:
  IndexedOrder(const OrderSetup& setup, const IndexedPosition& from, bool fetch_ahead)
      : setup_(setup),
        fetches_ahead_(fetch_ahead && std::ranges::any_of(setup.sources,
                                                          [](const Source& source) {
                                                            return source.documents->is_remote();
                                                          })),
        told_(setup.sources.size()),
        log_(from.log()) {
    const SavedRun saved = from.saved();
    std::vector<uint64_t> again(setup.sources.size());
    run_ = std::make_shared<IndexedRun>(setup, saved, again);
    saved_row_ = row_ = saved.row;
    count_repeats(again);
  }

  uint64_t plan(uint64_t first, uint64_t count, std::span<Row> own) override {
    const uint64_t end = std::max(first, std::min(first + count, run_->timeline().end()));
    uint64_t number = first + setup_.rank;
    const size_t earlier = added_.size();
    for (size_t i = 0; i < own.size() && number < end; ++i, number += setup_.ranks) {
      setup_.workers.check_cancelled();
      PlannedRow planned = fetches_ahead_ ? take_fetched(number) : job_for(number)();
      tell_of(planned);
      own[i] = std::move(planned.row);
      added_.emplace_back(planned.source, planned.counts);
    }
    spare_padding(own.first(added_.size() - earlier));
    row_ = end;
    return end - first;
  }

  std::shared_ptr<const OrderPosition> save() override {
    auto link =
        std::make_shared<CountLog>(CountLog{log_, std::exchange(added_, {}), log_ ? log_->links + 1 : 1});
    if (link->links > kMostLinks) {
      const std::vector<SourceCounts> totals = link->totals(setup_.sources.size());
      *link = {};
      for (uint32_t source = 0; source < totals.size(); ++source)
        link->added.emplace_back(source, totals[source]);
    }
    log_ = std::move(link);
    saved_row_ = row_;
    return std::make_shared<IndexedPosition>(run_, row_, log_);
  }

  std::shared_ptr<const OrderPosition> save_as_dropped() override {
    for (auto& [source, counts] : added_) {
      counts.read.dropped_documents += counts.emitted.documents;
      counts.read.dropped_tokens += counts.emitted.tokens;
      counts.emitted = {};
    }
    row_ = saved_row_;
    return save();
  }

  std::vector<Notice> take_notices() override { return std::exchange(notices_, {}); }

 private:
  struct Job {
    const Planner& planner;
    const Layout& layout;
    uint32_t source;
    RowAddress address;

    PlannedRow operator()() const { return planner.plan(source, address, layout); }
  };
  struct Told {
    bool repeat = false;
    bool drop = false;
  };

  // `rows` are a batch, and the last to have been counted.
  void spare_padding(std::span<const Row> rows) {
    const PadRule rule = setup_.layout.pad_rule();
    if (!rule.varies()) return;
    const uint64_t longest = rule.longest(rows);
    auto counts = added_.rbegin();
    for (auto row = rows.rbegin(); row != rows.rend(); ++row, ++counts)
      counts->second.emitted.padding -= rule.spared(rule.extent(*row), longest);
  }

  Job job_for(uint64_t row) {
    if (!stage_ || row < stage_->first || row >= stage_->end)
      stage_ = run_->timeline().stage_of(row, stage_ ? &*stage_ : nullptr);
    const auto [source, earlier] = stage_->at(row);
    const Planner& planner = run_->planner();
    return {planner, setup_.layout, source, planner.rows(source).locate(run_->place(source, earlier))};
  }

  PlannedRow take_fetched(uint64_t row) {
    if (row != next_fetched_) fetching_.clear();
    while (fetching_.size() < kRowsAhead && row + fetching_.size() * setup_.ranks < run_->timeline().end()) {
      fetching_.push_back(fetchers_.submit(job_for(row + fetching_.size() * setup_.ranks)));
    }
    std::future<PlannedRow> fetched = std::move(fetching_.front());
    fetching_.pop_front();
    next_fetched_ = row + setup_.ranks;
    return fetched.get();
  }

  std::string name_of(uint32_t source) const { return "source '" + setup_.sources[source].name + "'"; }

  // Which documents come again is not known without reading them, so their number follows from the mean
  // length.
  void count_repeats(std::span<const uint64_t> again) {
    uint64_t total = 0;
    for (uint32_t source = 0; source < again.size(); ++source) {
      if (again[source] == 0) continue;
      const TokenDocuments& documents = *setup_.sources[source].documents;
      SourceCounts& counts = added_.emplace_back(source, SourceCounts()).second;
      counts.repeated_tokens = std::min(again[source], documents.token_count() + 2 * documents.size());
      counts.read.repeated = 1 + counts.repeated_tokens / (1 + documents.token_count() / documents.size());
      total += counts.repeated_tokens;
    }
    if (added_.empty()) return;
    const std::string whose =
        added_.size() == 1 ? name_of(added_[0].first) : std::to_string(added_.size()) + " sources";
    notices_.push_back({Notice::Kind::kRestart, "with the new seq_len or layout, about " +
                                                    std::to_string(total) + " tokens of " + whose +
                                                    " come again; stats() counts them in tokens_repeated"});
  }

  void tell_of(const PlannedRow& planned) {
    Told& told = told_[planned.source];
    if (planned.counts.read.repeated > 0 && !std::exchange(told.repeat, true)) {
      notices_.push_back(
          {Notice::Kind::kFirstRepeat, name_of(planned.source) + " has been read through and starts again"});
    }
    if (planned.counts.read.dropped_documents > 0 && !std::exchange(told.drop, true)) {
      std::string message = "dropped a document of " + name_of(planned.source) +
                            ": it does not fit a row, or what fits has nothing to train on; stats() counts "
                            "such documents";
      if (planned.row.pieces.empty())
        message += ". Each leaves a row of padding, with no label; layout best_fit leaves none";
      notices_.push_back({Notice::Kind::kFirstDrop, std::move(message)});
    }
  }

  const OrderSetup setup_;
  const bool fetches_ahead_;
  std::shared_ptr<const IndexedRun> run_;
  std::optional<Stage> stage_;
  uint64_t row_ = 0;
  uint64_t saved_row_ = 0;
  std::vector<Told> told_;
  std::vector<Notice> notices_;
  std::shared_ptr<const CountLog> log_;
  std::vector<std::pair<uint32_t, SourceCounts>> added_;  // Since the last save.

  uint64_t next_fetched_ = 0;  // The row at the front of `fetching_`.
  std::deque<std::future<PlannedRow>> fetching_;
  WorkerPool fetchers_{kRowsAhead, "tl-fetch"};  // Last, so that its threads end first.
};

}  // namespace

std::unique_ptr<RowSource> open_indexed_order(const OrderSetup& setup, const OrderPosition* from,
                                              bool fetch_ahead) {
  const IndexedPosition start(SavedRun{0, 0, std::vector<std::optional<SavedSource>>(setup.sources.size())});
  const auto* position = from ? dynamic_cast<const IndexedPosition*>(from) : &start;
  if (position == nullptr) throw StateError("the state is from the streaming order");
  return std::make_unique<IndexedOrder>(setup, *position, fetch_ahead);
}

}  // namespace tokenloom
