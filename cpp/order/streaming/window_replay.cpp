// The window that a lane was part-way through when the source's files changed.
//
// Which of its records were taken follows only from its shuffle, and that depends on how many records each of
// its splits gave. So it is made once more as it was, with stand-ins for the records of files that are gone
// or edited. What is left of it comes first, and the lane takes on the changes at its end.

#include <algorithm>
#include <numeric>

#include "order/streaming/window_reader.hpp"

namespace tokenloom {

std::shared_ptr<Window> WindowReader::read_across_changes(const Workers& workers) {
  WindowStart start = *snapshot();
  const bool is_fresh_change = start.additions.size() + start.taken_before.size() < queue_.changes();
  if (taken_ && is_fresh_change) {
    start.taken_before.push_back(*taken_);
    start.taken_before.resize(queue_.changes() - start.additions.size());
  }
  uint64_t again = std::reduce(start.taken_before.begin(), start.taken_before.end());
  if (queue_.must_restart(start)) {
    start.records += again;
  } else if (taken_) {
    try {
      const std::shared_ptr<Window> window = replay(start, workers);
      window->lacks_taken = is_fresh_change;
      window->starts_anew &= is_fresh_change;
      return window;
    } catch (const CannotReplay& failure) {
      // Without a shuffle a window is of one split, and nothing comes again of one that is gone.
      if (!order_.shuffle && start.shape.splits == 0 && queue_.is_gone(failure.split)) again = 0;
      stand_ins_.clear();
      replayed_records_.reset();
    }
  }
  WindowStart next = start;
  next.owed = std::max(next.owed, again);
  queue_.catch_up(start, {}, next);
  go_to(std::move(next));
  const std::shared_ptr<Window> window = read_next(workers);
  window->lacks_taken = window->starts_anew = true;
  return window;
}

// Only splits that share a sum with an outdated one have to be counted. One that is left out of `stand_ins_`
// stops the replay.
void WindowReader::find_stand_ins(const WindowStart& start, const Workers& workers) {
  const WindowShape& shape = start.shape;
  WindowStart at = start;
  std::vector<OpenSplit> met = start.open;
  while (met.size() < shape.splits) {
    std::optional<OpenSplit> place = queue_.next(at);
    if (!place) throw StateError("the state names a file that the source lacks");
    met.push_back(std::move(*place));
  }
  const auto count_records = [&](const OpenSplit& place) {
    Reading reading;
    reading.place = place;
    reading.stripe = queue_.stripe(place.split, start);
    for (Window unused; find_record(reading, workers);) take_record(reading, unused);
    return reading.given;
  };
  for (uint64_t number = 0; number < shape.splits; ++number) {
    const uint64_t split = met[number].split;
    if (!queue_.is_outdated(split, start)) continue;
    if (shape.unfinished.contains(number)) {
      stand_ins_[split] = {shape.unfinished.at(number), false};
      continue;
    }
    uint64_t left = shape.sums[number % WindowShape::kSums];
    for (uint64_t other = number % WindowShape::kSums; other < shape.splits; other += WindowShape::kSums) {
      if (other != number && !shape.unfinished.contains(other))
        left -= std::min(left, count_records(met[other]));
    }
    // The lane's turn in the next split is lost with this one's records.
    if (!order_.shuffle && order_.lanes > 1 && left == 0 && number + 1 < shape.splits)
      throw CannotReplay{split};
    stand_ins_[split] = {left, true};
  }
}

std::shared_ptr<Window> WindowReader::replay(const WindowStart& start, const Workers& workers) {
  find_stand_ins(start, workers);
  if (!stand_ins_.empty()) {
    uint64_t records = std::reduce(start.shape.sums.begin(), start.shape.sums.end());
    for (const auto& [number, count] : start.shape.unfinished) records += count;
    if (records > start.limits.documents) throw StateError("the state is damaged: a window is too large");
    replayed_records_ = records;
  }
  go_to(start);
  const std::shared_ptr<Window> window = read_next(workers);
  replayed_records_.reset();
  stand_ins_.clear();
  if (window->error) std::rethrow_exception(window->error);

  std::map<uint64_t, uint64_t> given;
  for (size_t i = 0; i < start.taken_before.size(); ++i) {
    const uint64_t taken = start.taken_before[i];
    window->keep_only([&](size_t record) {
      const FileHistory::Alteration* outdated = queue_.is_outdated(window->splits[record], start);
      if (outdated && record < taken) ++given[window->splits[record]];
      const bool goes = outdated && outdated->change == start.additions.size() + i + 1;
      // Only the changes since the last record was taken bear on the one at the cursor.
      if (record == 0 && taken > 0) window->starts_anew = false;
      window->starts_anew |= goes && record == taken;
      return record >= taken && !goes;
    });
  }
  WindowStart end = *snapshot();
  queue_.catch_up(start, given, end);
  go_to(std::move(end));
  window->end = snapshot();
  return window;
}

}  // namespace tokenloom
