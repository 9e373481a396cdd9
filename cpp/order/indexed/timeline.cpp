#include "order/indexed/timeline.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/random.hpp"
#include "order/mixture/phases.hpp"

namespace tokenloom {
namespace {

constexpr uint64_t kEndless = Timeline::kEndless;

// No run gets this far, so a product or sum may as well stop here.
uint64_t capped(__uint128_t value) { return static_cast<uint64_t>(std::min<__uint128_t>(value, kEndless)); }

uint64_t sum_of(const std::vector<uint64_t>& values) {
  return capped(std::accumulate(values.begin(), values.end(), __uint128_t{0}));
}

// For a mix with no end in view.
std::vector<uint64_t> endless_quotas(const std::vector<double>& weights) {
  constexpr double kHeaviest = 0x1p40;
  const double largest = std::ranges::max(weights);
  std::vector<uint64_t> rows;
  rows.reserve(weights.size());
  for (const double weight : weights)
    rows.push_back(weight > 0 ? std::max<uint64_t>(1, std::llround(weight / largest * kHeaviest)) : 0);
  return rows;
}

// The end of the last row of some source that reaches its cap before row `end`. It tries first the one that
// is furthest over, which is most likely the first to get there.
std::optional<uint64_t> cap_before(const Stage& stage, std::span<const SourceClock> clocks, uint64_t end) {
  const std::vector<uint64_t> given = stage.counts_before(end - 1);
  std::optional<std::pair<double, uint32_t>> soonest;
  for (uint32_t i = 0; i < given.size(); ++i) {
    if (given[i] == stage.before[i] || given[i] < clocks[i].most) continue;
    const std::pair own(static_cast<double>(clocks[i].most - stage.before[i]) /
                            static_cast<double>(given[i] - stage.before[i]),
                        i);
    soonest = std::min(soonest.value_or(own), own);
  }
  if (!soonest) return std::nullopt;
  const uint32_t source = soonest->second;
  return stage.first + stage.mixture.row_of({source, clocks[source].most - stage.before[source] - 1}) + 1;
}

}  // namespace

uint64_t SourceClock::end_of(uint64_t epoch) const {
  return epoch <= epochs ? 0 : capped(left + __uint128_t{epoch - epochs - 1} * rows);
}

RowMixture::Draw Stage::at(uint64_t row) const {
  RowMixture::Draw draw = mixture.at(row - first);
  draw.earlier += before[draw.source];
  return draw;
}

std::vector<uint64_t> Stage::counts_before(uint64_t row) const {
  std::vector<uint64_t> counts = mixture.counts_before(row - first);
  for (size_t i = 0; i < counts.size(); ++i) counts[i] += before[i];
  return counts;
}

Timeline::Timeline(const MixOptions& mix, std::vector<SourceClock> clocks, uint64_t origin, uint64_t key)
    : mix_(mix), clocks_(std::move(clocks)), origin_(origin), key_(key) {
  mix_.transform = nullptr;
  if (mix.phases) lay_out_phases();
  if (!mix.epochs) return;
  std::vector<uint64_t> rows;
  rows.reserve(clocks_.size());
  for (const SourceClock& clock : clocks_) rows.push_back(clock.end_of(*mix.epochs));
  if (mix.stop != Stop::kEachOnce) rows = next_quotas(std::vector<uint64_t>(rows.size())).rows;
  end_ = capped(__uint128_t{origin} + sum_of(rows));
}

std::optional<Stage> Timeline::stage_from(const Start& start) const {
  std::vector<bool> spent(clocks_.size());
  for (size_t i = 0; i < spent.size(); ++i) spent[i] = start.given[i] >= clocks_[i].most;
  const std::vector<double> weights = mix_.phases->weights(mix_.phases->at(start.row), spent);
  if (std::ranges::max(weights) == 0) return std::nullopt;
  return Stage{start.row, kEndless, start.given,
               RowMixture(endless_quotas(weights), hash_values(key_, Purpose::kMix, start.row))};
}

// Each stage is an endless mix that is cut off, so none of its rows depends on where it ends.
void Timeline::lay_out_phases() {
  starts_.push_back({origin_, std::vector<uint64_t>(clocks_.size())});
  while (starts_.back().row < kEndless) {
    const std::optional<Stage> stage = stage_from(starts_.back());
    if (!stage) break;
    uint64_t end = std::min(kEndless, mix_.phases->end_row(mix_.phases->at(stage->first)));
    while (const std::optional<uint64_t> sooner = cap_before(*stage, clocks_, end)) end = *sooner;
    starts_.push_back({end, stage->counts_before(end)});
  }
  end_ = starts_.back().row;
}

uint64_t Timeline::shares_start(uint64_t row) const {
  if (!mix_.phases || row == 0) return origin_;
  return std::max(origin_, mix_.phases->first_row(mix_.phases->at(row - 1)));
}

std::optional<uint64_t> Timeline::capped_at(uint32_t source) const {
  const auto start = std::ranges::partition_point(
      starts_, [&](const Start& one) { return one.given[source] < clocks_[source].most; });
  return start == starts_.end() ? std::nullopt : std::optional(start->row);
}

double Timeline::weight(size_t source) const {
  return mix_.by_size ? static_cast<double>(clocks_[source].rows) : clocks_[source].weight;
}

// Rows in proportion to the weights, up to where the first source has what it needs, or the last has. Until
// the first, sources that need nothing are left out.
std::vector<uint64_t> Timeline::in_proportion(const std::vector<uint64_t>& needs, bool to_last) const {
  std::optional<double> time;
  for (size_t i = 0; i < needs.size(); ++i) {
    const double own = static_cast<double>(needs[i]) / weight(i);
    if (needs[i] > 0 && (!time || (to_last ? own > *time : own < *time))) time = own;
  }
  std::vector<uint64_t> rows(needs.size());
  const double most = static_cast<double>(kEndless) / static_cast<double>(needs.size());
  for (size_t i = 0; time && i < needs.size(); ++i) {
    const bool sets_time = static_cast<double>(needs[i]) / weight(i) == *time;
    const double ideal = sets_time ? static_cast<double>(needs[i]) : *time * weight(i);
    const auto rounded = static_cast<uint64_t>(std::llround(std::min(most, ideal)));
    rows[i] = to_last ? std::max(rounded, ideal < most ? needs[i] : 0) : std::min(rounded, needs[i]);
  }
  return rows;
}

// If every source stands at the start of the same epoch: how many epochs of equal length there are from here.
std::optional<uint64_t> Timeline::whole_epochs_ahead(const std::vector<uint64_t>& given) const {
  if (mix_.stop != Stop::kEachOnce) return std::nullopt;
  const uint64_t epoch = clocks_[0].epochs_after(given[0]);
  for (size_t i = 0; i < given.size(); ++i) {
    const SourceClock& clock = clocks_[i];
    if (clock.epochs_after(given[i]) != epoch || clock.end_of(epoch + 1) - given[i] != clock.rows)
      return std::nullopt;
  }
  return mix_.epochs ? *mix_.epochs - epoch : kEndless;
}

// Sources that have ended the epoch wait for the others.
Timeline::Quotas Timeline::quotas_within_epoch(const std::vector<uint64_t>& given) const {
  uint64_t epoch = UINT64_MAX;
  for (size_t i = 0; i < given.size(); ++i) epoch = std::min(epoch, clocks_[i].epochs_after(given[i]));
  std::vector<uint64_t> needs;
  needs.reserve(given.size());
  for (size_t i = 0; i < given.size(); ++i)
    needs.push_back(std::max(clocks_[i].end_of(epoch + 1), given[i]) - given[i]);
  if (mix_.in_turn) {
    std::fill(std::ranges::find_if(needs, std::identity()) + 1, needs.end(), 0);
    return {needs};
  }
  if (mix_.by_size || needs.size() == 1) return {needs, whole_epochs_ahead(given).value_or(1)};
  return {in_proportion(needs, false)};
}

Timeline::Quotas Timeline::next_quotas(const std::vector<uint64_t>& given) const {
  if (mix_.stop == Stop::kEachOnce) return quotas_within_epoch(given);
  std::vector<uint64_t> rows;
  if (mix_.epochs) {
    for (const SourceClock& clock : clocks_) rows.push_back(clock.end_of(*mix_.epochs));
    if (mix_.stop == Stop::kFirstExhausted && std::ranges::count(rows, 0) > 0) return {};
    return {in_proportion(rows, mix_.stop == Stop::kAllExhausted)};
  }
  std::vector<double> weights(clocks_.size());
  for (size_t i = 0; i < weights.size(); ++i) weights[i] = weight(i);
  return {endless_quotas(weights), kEndless};
}

Stage Timeline::stage_of(uint64_t row, const Stage* earlier) const {
  if (mix_.phases) {
    const auto next = std::ranges::upper_bound(starts_, row, {}, &Start::row);
    Stage stage = stage_from(next[-1]).value();
    stage.end = next->row;
    return stage;
  }
  uint64_t first = origin_;
  std::vector<uint64_t> given(clocks_.size());
  if (earlier && earlier->end <= row) {
    first = earlier->end;
    given = earlier->counts_before(first);
  }
  uint64_t epoch_rows = 0;
  for (const SourceClock& clock : clocks_) epoch_rows += clock.rows;
  while (true) {
    const Quotas quotas = next_quotas(given);
    const uint64_t end = capped(first + __uint128_t{sum_of(quotas.rows)} * quotas.periods);
    if (row < end)
      return {first, end, std::move(given), RowMixture(quotas.rows, hash_values(key_, Purpose::kMix, first))};
    const uint64_t epochs = whole_epochs_ahead(given) ? (row - first) / epoch_rows : 0;
    for (size_t i = 0; i < given.size(); ++i)
      given[i] += epochs > 0 ? epochs * clocks_[i].rows : quotas.rows[i] * quotas.periods;
    first = epochs > 0 ? first + epochs * epoch_rows : end;
  }
}

std::vector<uint64_t> Timeline::counts_before(uint64_t row) const {
  row = std::min(row, end_);
  return row <= origin_ ? std::vector<uint64_t>(clocks_.size()) : stage_of(row - 1).counts_before(row);
}

}  // namespace tokenloom
