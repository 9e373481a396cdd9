#include "survey/forecast.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/random.hpp"
#include "loader/options.hpp"
#include "loader/row_format.hpp"
#include "order/indexed/position.hpp"
#include "order/mixture/phases.hpp"

namespace tokenloom {
namespace {

// A timeline deals whole units, and is a few off. So a document is many.
constexpr double kUnitsPerDocument = 1024;
// A run that has more stages repeats them in each epoch, so the rest is taken in ever longer strides.
constexpr size_t kMostStages = 4096;
constexpr size_t kMostTrials = 16;

// Documents of the sampled lengths, from sources that are chosen by `shares`.
class TrialDocuments final : public DocumentQueue {
 public:
  TrialDocuments(std::span<const PassSize> sizes, std::vector<double> shares)
      : sizes_(sizes), shares_(std::move(shares)) {
    std::partial_sum(shares_.begin(), shares_.end(), shares_.begin());
  }

  std::optional<Document> next() override {
    const auto chosen = std::ranges::lower_bound(shares_, (1 - random_.unit()) * shares_.back());
    Document document;
    document.source = static_cast<uint32_t>(chosen - shares_.begin());
    const std::vector<uint64_t>& lengths = sizes_[document.source].lengths;
    document.id_count = document.length = lengths[random_.below(lengths.size())];
    ++given;
    return document;
  }
  void release(size_t /*count*/) override {}
  uint64_t key() const override { return 0; }
  bool shuffles() const override { return true; }

  uint64_t given = 0;

 private:
  std::span<const PassSize> sizes_;
  std::vector<double> shares_;
  Random random_{0};
};

// How full a layout gets its rows depends on the lengths that meet in them, so it is tried.
double tokens_per_row(const Layout& layout, std::span<const PassSize> sizes, std::vector<double> documents) {
  constexpr uint64_t kRows = 2048;
  constexpr uint64_t kDocuments = 100'000;
  TrialDocuments queue(sizes, std::move(documents));
  const std::unique_ptr<Packer> packer = layout.open(queue, {});
  uint64_t rows = 0;
  uint64_t tokens = 0;
  for (Row row; rows < kRows && (rows < 256 || queue.given < kDocuments) && packer->next(row); row = {}) {
    ++rows;
    for (const Piece& piece : row.pieces) tokens += piece.length - piece.overlap;
  }
  return static_cast<double>(tokens) / static_cast<double>(rows);
}

class Forecaster {
 public:
  Forecaster(const LoaderOptions& options, std::span<const PassSize> sizes, Workers& workers)
      : options_(options), sizes_(sizes), workers_(workers), counts_(sizes.size()) {
    forecast_.milestones.push_back({0, std::vector<double>(sizes.size())});
    forecast_.is_capped.resize(sizes.size());
  }

  Forecast of_indexed() {
    const IndexedRun run = IndexedRun::from_start(order_setup(options_, workers_));
    follow(run.timeline(), last_row());
    return std::move(forecast_);
  }

  // A phase ends at a row, and how many units that is shows only once it has been followed.
  Forecast of_streaming() {
    MixOptions mix = options_.mix;
    mix.by_size = false;
    const Phases* phases = options_.mix.phases.get();
    std::vector<uint64_t> ends(phases ? phases->size() - 1 : 0, Timeline::kEndless);
    for (size_t phase = 0; phase <= ends.size(); ++phase) {
      if (phases) mix.phases = std::make_shared<Phases>(phases->with_ends(ends));
      const auto end = static_cast<double>(phases ? phases->end_row(phase) : UINT64_MAX);
      if (!follow(Timeline(mix, clocks(), 0, 0), std::min(end, last_row())) || end >= last_row()) break;
      ends[phase] = unit_;
    }
    return std::move(forecast_);
  }

 private:
  double last_row() const { return static_cast<double>(options_.max_rows.value_or(UINT64_MAX)); }

  std::vector<SourceClock> clocks() const {
    std::vector<SourceClock> clocks;
    for (size_t source = 0; source < sizes_.size(); ++source) {
      const PassSize& size = sizes_[source];
      const double units = options_.mix.by_documents ? size.documents * kUnitsPerDocument : size.tokens;
      const auto pass = std::max<uint64_t>(1, std::llround(units));
      SourceClock& clock = clocks.emplace_back(SourceClock{options_.sources[source].weight, 0, pass, pass});
      if (const auto cap =
              options_.mix.phases ? options_.mix.phases->members()[source].max_epochs : std::nullopt)
        clock.most = std::llround(std::min(*cap * units, static_cast<double>(Timeline::kEndless)));
    }
    return clocks;
  }

  // Goes on to this row. Returns false if the timeline ends first.
  bool follow(const Timeline& timeline, double end_row) {
    for (std::optional<Stage> stage; forecast_.milestones.back().row < end_row;) {
      workers_.check_cancelled();
      if (unit_ >= timeline.end()) {
        forecast_.is_endless = timeline.end() == Timeline::kEndless;
        return false;
      }
      stage = timeline.stage_of(unit_, stage ? &*stage : nullptr);
      const bool strides = forecast_.milestones.size() > kMostStages;
      const auto counts_before = [&](uint64_t unit) {
        return unit <= stage->end ? stage->counts_before(unit) : timeline.counts_before(unit);
      };
      uint64_t next = std::min(timeline.end(), std::max(stage->end, strides ? 2 * unit_ : 0));
      const double row = forecast_.milestones.back().row;
      const auto units = static_cast<double>(next - unit_);
      const double rows = options_.mix.indexed ? units : rows_up_to(timeline, counts_before(next));
      if (row + rows > end_row) next = unit_ + std::llround((end_row - row) * (units / rows));
      unit_ = next;
      counts_ = counts_before(next);
      forecast_.milestones.push_back({std::min(row + rows, end_row), passes_of(timeline, counts_)});
      for (size_t i = 0; i < counts_.size(); ++i)
        forecast_.is_capped[i] = counts_[i] >= timeline.clocks()[i].most;
    }
    return true;
  }

  static std::vector<double> passes_of(const Timeline& timeline, const std::vector<uint64_t>& counts) {
    std::vector<double> passes(counts.size());
    for (size_t i = 0; i < counts.size(); ++i)
      passes[i] = static_cast<double>(counts[i]) / static_cast<double>(timeline.clocks()[i].rows);
    return passes;
  }

  // The rows that the streaming order makes of the units between the last milestone and these counts.
  double rows_up_to(const Timeline& timeline, std::vector<uint64_t> counts) {
    for (size_t i = 0; i < counts.size(); ++i) counts[i] -= counts_[i];
    std::vector<double> documents = passes_of(timeline, counts);
    double tokens = 0;
    for (size_t i = 0; i < counts.size(); ++i) {
      tokens += documents[i] * sizes_[i].tokens;
      documents[i] *= sizes_[i].documents;
    }
    const Layout& layout = *options_.format->layout;
    if (layout.shape().kind == RowShape::Kind::kSingle || tokens == 0)
      return std::accumulate(documents.begin(), documents.end(), 0.0);
    const size_t phase =
        options_.mix.phases ? options_.mix.phases->at(std::llround(forecast_.milestones.back().row)) : 0;
    if (trials_++ < kMostTrials || std::exchange(phase_, phase) != phase)
      tokens_per_row_ = tokens_per_row(layout, sizes_, std::move(documents));
    return tokens / tokens_per_row_;
  }

  const LoaderOptions& options_;
  const std::span<const PassSize> sizes_;
  Workers& workers_;
  Forecast forecast_;
  uint64_t unit_ = 0;             // Of the last milestone,
  std::vector<uint64_t> counts_;  // and each source's among them.
  size_t trials_ = 0;
  size_t phase_ = 0;  // Of the last trial.
  double tokens_per_row_ = 0;
};

}  // namespace

Forecast forecast_run(const LoaderOptions& options, std::span<const PassSize> sizes, JobControl& control) {
  Forecaster forecaster(options, sizes, control.workers);
  return options.mix.indexed ? forecaster.of_indexed() : forecaster.of_streaming();
}

}  // namespace tokenloom
