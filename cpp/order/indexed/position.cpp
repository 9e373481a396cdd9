#include "order/indexed/position.hpp"

#include <algorithm>
#include <cmath>

#include "base/hash.hpp"
#include "order/mixture/phases.hpp"

namespace tokenloom {
namespace {

// A state has room for a few digits of the hash.
constexpr uint64_t kCutHashes = 1'000'000;

// A list of numbers, without the zeros at its end.
Json source_to_json(const SavedSource& source) {
  std::vector<uint64_t> numbers = {source.now.pass,       source.now.row,
                                   source.rows,           source.cut.line * kCutHashes + source.cut.rows,
                                   source.restart_tokens, source.restart_sweep,
                                   source.origin.pass,    source.origin.row,
                                   source.epoch_lead,     source.origin.first_sweep};
  while (!numbers.empty() && numbers.back() == 0) numbers.pop_back();
  return Json::Array(numbers.begin(), numbers.end());
}

SavedSource source_from_json(const Json& json) {
  std::vector<uint64_t> numbers;
  for (const Json& item : json.as_array()) numbers.push_back(item.as_count());
  numbers.resize(10);
  if (std::ranges::max(numbers) > Timeline::kEndless || numbers[5] >> 32 || numbers[9] >> 32)
    throw DataError("a number is out of range");
  const PassPlace origin = {numbers[6], numbers[9], numbers[7]};
  const PassPlace now = {numbers[0], numbers[0] == origin.pass ? origin.first_sweep : 0, numbers[1]};
  return {now,        origin,    numbers[2], numbers[8], {numbers[3] / kCutHashes, numbers[3] % kCutHashes},
          numbers[5], numbers[4]};
}

// Where a source goes on if its rows are now cut as `cut` says.
PassPlace place_under(const SavedSource& saved, const Cut& cut, uint64_t& again) {
  if (saved.cut.line == cut.line && saved.cut.rows == cut.rows % kCutHashes) return saved.origin;
  again = saved.restart_tokens;
  if (saved.cut.line == cut.line) return {saved.now.pass, saved.restart_sweep, 0};
  again += saved.restart_sweep * kBlockTokens * kBlocksPerSweep;
  return {saved.now.pass, 0, 0};
}

// The rows that a source in pass `pass` may still give.
uint64_t rows_within(double max_epochs, uint64_t pass, const SourceClock& clock) {
  const auto passes = static_cast<uint64_t>(max_epochs);
  const auto rest = std::llround((max_epochs - std::floor(max_epochs)) * static_cast<double>(clock.rows));
  const __int128_t rows = (__int128_t{passes} - pass - 1) * clock.rows + clock.left + rest;
  return static_cast<uint64_t>(std::clamp<__int128_t>(rows, 0, UINT64_MAX));
}

}  // namespace

std::vector<SourceCounts> CountLog::totals(size_t sources) const {
  std::vector<SourceCounts> sums(sources);
  for (const CountLog* link = this; link != nullptr; link = link->earlier.get()) {
    for (const auto& [source, counts] : link->added) sums[source] += counts;
  }
  return sums;
}

IndexedRun::IndexedRun(const OrderSetup& setup, const SavedRun& from, std::vector<uint64_t>& again)
    : planner_(setup) {
  const size_t count = setup.sources.size();
  if (from.sources.size() != count || from.origin > from.row)
    throw StateError("the state does not fit the sources");
  std::vector<SourceClock> clocks;
  std::optional<uint64_t> least;
  uint64_t most = 0;
  for (uint32_t source = 0; source < count; ++source) {
    const SourceRows& rows = planner_.rows(source);
    const std::optional<SavedSource>& saved = from.sources[source];
    PassPlace origin = saved ? place_under(*saved, planner_.cut(source), again[source]) : PassPlace();
    if (origin.row >= rows.rows(origin)) {
      if (origin.row > 0) throw StateError("the state is from other data: it lies past the end of a pass");
      origin = {origin.pass + 1, 0, 0};
    }
    origins_.push_back(origin);
    const uint64_t epochs = origin.pass + (saved ? saved->epoch_lead : 0);
    clocks.push_back({setup.sources[source].weight, epochs, rows.rows(origin) - origin.row, rows.rows({})});
    if (const auto cap = setup.mix.phases ? setup.mix.phases->members()[source].max_epochs : std::nullopt)
      clocks.back().most = rows_within(*cap, origin.pass, clocks.back());
    if (saved) least = std::min(least.value_or(epochs), epochs);
    most = std::max(most, epochs);
  }
  // A new source joins in the current epoch. In an endless run, one that comes back need not catch up either.
  const bool levels = !setup.mix.epochs && setup.mix.stop == Stop::kEachOnce && most > least.value_or(0) + 1;
  for (uint32_t source = 0; source < count; ++source) {
    if (levels || !from.sources[source]) clocks[source].epochs = levels ? most : least.value_or(0);
  }
  timeline_.emplace(setup.mix, std::move(clocks), from.origin, hash_values(setup.mix.seed, setup.round));
  rows_before_ = timeline_->counts_before(from.row);
  for (uint32_t source = 0; source < count; ++source) {
    const uint64_t rows = from.sources[source] ? from.sources[source]->rows : 0;
    // A state holds each source's place both as it is and by its origin, and the two must agree.
    const PassPlace now = place(source, rows_before_[source]);
    const bool has_moved = from.sources[source] && from.row > from.origin;
    if (rows < rows_before_[source] || (has_moved && now != from.sources[source]->now))
      throw StateError("the state is damaged, or from other data: its sources gave other rows");
    rows_before_[source] = rows - rows_before_[source];
  }
}

PassPlace IndexedRun::place(uint32_t source, uint64_t given) const {
  const PassPlace& origin = origins_[source];
  const SourceClock& clock = timeline_->clocks()[source];
  if (given < clock.left) return {origin.pass, origin.first_sweep, origin.row + given};
  given -= clock.left;
  return {origin.pass + 1 + given / clock.rows, 0, given % clock.rows};
}

SavedRun IndexedRun::save(uint64_t row) const {
  SavedRun saved = {timeline_->origin(), row, {}};
  const std::vector<uint64_t> given = timeline_->counts_before(row);
  for (uint32_t source = 0; source < given.size(); ++source) {
    const PassPlace now = place(source, given[source]);
    const Restart restart = planner_.rows(source).restart_at(now);
    const Cut cut = planner_.cut(source);
    saved.sources.emplace_back(SavedSource{now,
                                           origins_[source],
                                           rows_before_[source] + given[source],
                                           timeline_->clocks()[source].epochs - origins_[source].pass,
                                           {cut.line, cut.rows % kCutHashes},
                                           restart.sweep,
                                           restart.rows_again * planner_.tokens_per_row(source)});
  }
  return saved;
}

void IndexedRun::count_run(uint64_t row, std::span<SourceCounts> counts) const {
  const std::vector<uint64_t> given = timeline_->counts_before(row);
  const std::vector<uint64_t> earlier = timeline_->counts_before(timeline_->shares_start(row));
  for (uint32_t source = 0; source < given.size(); ++source) {
    counts[source].passes = place(source, given[source]).pass;
    counts[source].whole_run = {rows_before_[source] + given[source], rows_before_[source] + earlier[source]};
  }
}

std::shared_ptr<const IndexedPosition> IndexedPosition::from_json(const Json& json, uint64_t row,
                                                                  size_t sources) {
  SavedRun saved = {0, row, {}};
  const Json& lane = json.at("0");
  if (lane.is_null()) {
    saved.sources.resize(sources);
  } else {
    saved.origin = lane.at("origin").as_count();
    for (const Json& source : lane.at("sources").as_array()) {
      saved.sources.push_back(source.is_null() ? std::nullopt : std::optional(source_from_json(source)));
    }
  }
  return std::make_shared<IndexedPosition>(std::move(saved));
}

Json IndexedPosition::to_json() const {
  const SavedRun run = saved();
  Json::Array sources;
  for (const auto& source : run.sources) sources.push_back(source ? source_to_json(*source) : Json());
  return Json::Object{{"0", Json::Object{{"sources", std::move(sources)}, {"origin", run.origin}}}};
}

std::vector<SourceCounts> IndexedPosition::counts() const {
  if (run_) {
    std::vector<SourceCounts> counts = log_->totals(run_->timeline().clocks().size());
    run_->count_run(saved_.row, counts);
    return counts;
  }
  std::vector<SourceCounts> counts;
  for (const auto& source : saved_.sources) {
    const SavedSource own = source.value_or(SavedSource());
    counts.push_back({.passes = own.now.pass, .whole_run = {{own.rows, 0}}});
  }
  return counts;
}

std::shared_ptr<const OrderPosition> IndexedPosition::after_change() const {
  SavedRun run = saved();
  run.origin = run.row;
  for (auto& source : run.sources) {
    if (source) source->origin = source->now;
  }
  return std::make_shared<IndexedPosition>(std::move(run));
}

std::optional<uint64_t> IndexedPosition::end_row() const {
  return run_ ? std::optional(run_->timeline().end()) : std::nullopt;
}

std::shared_ptr<const OrderPosition> IndexedPosition::at_row(uint64_t row) const {
  return std::make_shared<IndexedPosition>(run_, row, log_);
}

}  // namespace tokenloom
