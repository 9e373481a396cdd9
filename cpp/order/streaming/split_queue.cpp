#include "order/streaming/split_queue.hpp"

#include <algorithm>

#include "base/random.hpp"

namespace tokenloom {
namespace {

// More records than any pass has, and still a number that a state can hold.
constexpr uint64_t kAllRecords = uint64_t{1} << 55;

template <typename Start>
auto& opened_in(uint64_t part, Start& at) {
  return part == 0 ? at.opened : at.additions[part - 1].opened;
}

template <typename Items>
auto* find_split(Items& items, uint64_t split) {
  const auto found = std::ranges::find_if(items, [&](const auto& item) { return item.split == split; });
  return found == items.end() ? nullptr : &*found;
}

template <typename Item>
bool erase_split(std::vector<Item>& items, uint64_t split) {
  return std::erase_if(items, [&](const Item& item) { return item.split == split; }) > 0;
}

}  // namespace

SplitQueue::SplitQueue(const RecordInput& input, const StreamOrder& order, uint64_t pass)
    : input_(input), history_(history_of(input)), order_(order), pass_(pass), shares_(changes() + 1) {}

void SplitQueue::check(const WindowStart& at) const {
  bool fits = at.additions.size() + at.taken_before.size() <= changes();
  if (fits && !must_restart(at)) {
    const uint64_t count = history_ ? history_->part_ends[at.additions.size()] : input_.split_count();
    const auto is_known = [&](const auto& item) {
      return item.split < count && (!is_gone(item.split) || is_outdated(item.split, at));
    };
    fits = std::ranges::all_of(at.open, is_known) && std::ranges::all_of(at.rereads, is_known) &&
           std::ranges::all_of(at.additions, [&](const Addition& one) { return one.first_pass <= pass_; });
  }
  if (!fits) throw StateError("the state names a file that the source lacks");
}

uint64_t SplitQueue::part_of(uint64_t split) const {
  return history_ ? std::ranges::upper_bound(history_->part_ends, split) - history_->part_ends.begin() : 0;
}

const std::vector<FileHistory::Alteration>* SplitQueue::alterations_of(uint64_t split) const {
  if (!history_) return nullptr;
  const auto found = history_->alterations.find(split);
  return found == history_->alterations.end() ? nullptr : &found->second;
}

const FileHistory::Alteration* SplitQueue::is_outdated(uint64_t split, const WindowStart& at) const {
  const auto* alterations = alterations_of(split);
  if (!alterations) return nullptr;
  const auto found =
      std::ranges::find_if(*alterations, [&](const auto& one) { return one.change > at.additions.size(); });
  return found == alterations->end() ? nullptr : &*found;
}

// A part counts its own passes, so lanes deal it alike though they were in different passes when it joined.
const LaneShare& SplitQueue::share(uint64_t part, const WindowStart& at) {
  std::optional<LaneShare>& share = shares_[part];
  if (share) return *share;
  const uint64_t first = first_of(part);
  const auto stored_bytes = [&](uint64_t index) {
    const auto* alterations = alterations_of(first + index);
    return alterations ? alterations->front().dealt_bytes : input_.stored_bytes(in_input(first + index));
  };
  StreamOrder order = order_;
  if (part > 0) order.key = hash_values(order.key, Purpose::kSplitOrder, part);
  return share.emplace(history_ ? history_->part_ends[part] - first : input_.split_count(), stored_bytes,
                       order, pass_ - (part > 0 ? at.additions[part - 1].first_pass : 0));
}

uint64_t SplitQueue::left_in(uint64_t part, const WindowStart& at) {
  const uint64_t size = share(part, at).size();
  return size - std::min(size, opened_in(part, at));
}

uint64_t SplitQueue::head_of(uint64_t part, const WindowStart& at) {
  return first_of(part) + share(part, at).split_after(opened_in(part, at));
}

// With a shuffle, every split that is left is as likely to be next. Without, the first in today's order is.
std::optional<uint64_t> SplitQueue::next_part(WindowStart& at) {
  const auto place_of = [&](uint64_t part) {
    return history_ ? history_->in_input[head_of(part, at)] : std::nullopt;
  };
  std::optional<uint64_t> chosen;
  uint64_t all_left = 0;
  for (uint64_t part = 0; part <= at.additions.size(); ++part) {
    const uint64_t left = left_in(part, at);
    if (left == 0) continue;
    all_left += left;
    const uint64_t draw =
        hash_values(order_.key, Purpose::kSplitOrder, pass_, order_.lane, part, all_left, left);
    if (!chosen ||
        (order_.shuffle ? multiply_high(draw, all_left) < left : place_of(part) < place_of(*chosen)))
      chosen = part;
  }
  return chosen;
}

// Without a shuffle, the splits that the run began with hand the lanes' turn on to one another. Any other
// starts at a turn of its own, since lanes reach it from different places.
OpenSplit SplitQueue::start_of(uint64_t split, const WindowStart& at) {
  const uint64_t part = part_of(split);
  const bool follows = part == 0 && !alterations_of(split);
  OpenSplit place = share(part, at).start_of(split - first_of(part),
                                             follows ? at.countdown : (order_.lane + split) % order_.lanes);
  place.split = split;
  return place;
}

std::optional<OpenSplit> SplitQueue::next(WindowStart& at) {
  if (const auto waiting = std::ranges::find(at.rereads, false, &Reread::is_open);
      waiting != at.rereads.end()) {
    waiting->is_open = true;
    return start_of(waiting->split, at);
  }
  while (const std::optional<uint64_t> part = next_part(at)) {
    OpenSplit place = start_of(head_of(*part, at), at);
    ++opened_in(*part, at);
    if (!is_gone(place.split) || is_outdated(place.split, at)) return place;
    close(place, at);
  }
  return std::nullopt;
}

Stripe SplitQueue::stripe(uint64_t split, const WindowStart& at) {
  const uint64_t part = part_of(split);
  return share(part, at).stripe(split - first_of(part));
}

void SplitQueue::close(const OpenSplit& place, WindowStart& at) const {
  if (erase_split(at.rereads, place.split) || part_of(place.split) > 0) return;
  const auto* alterations = alterations_of(place.split);
  at.countdown = alterations ? (order_.lane + alterations->front().turn) % order_.lanes : place.countdown;
}

void SplitQueue::start_next_pass(WindowStart& at) {
  ++pass_;
  for (std::optional<LaneShare>& share : shares_) share.reset();
  WindowStart next;
  next.countdown = at.countdown;
  for (const Addition& addition : at.additions) next.additions.push_back({addition.first_pass, 0});
  at = std::move(next);
}

uint64_t SplitQueue::count_pass(uint64_t split, const RawRecord& record, WindowStart& at) const {
  const uint64_t part = part_of(split);
  const uint64_t pass = pass_ - (part > 0 ? at.additions[part - 1].first_pass : 0);
  Reread* reread = find_split(at.rereads, split);
  if (pass > 0 || !reread) return pass;
  if (record.after.offset <= reread->offset) return 1;
  if (reread->more == 0) return 0;
  --reread->more;
  return 1;
}

bool SplitQueue::has_opened(uint64_t split, const WindowStart& at) {
  const uint64_t part = part_of(split);
  const LaneShare& own = share(part, at);
  for (uint64_t i = 0; i < std::min(own.size(), opened_in(part, at)); ++i) {
    if (first_of(part) + own.split_after(i) == split) return true;
  }
  return false;
}

Reread SplitQueue::reread_of(uint64_t split, uint64_t given, const WindowStart& start) {
  const OpenSplit* open = find_split(start.open, split);
  const uint64_t offset = open ? open->position.offset : 0;
  if (const Reread* earlier = find_split(start.rereads, split)) {
    if (earlier->offset > offset) return {split, earlier->offset, earlier->more};
    return {split, offset, std::max(given, earlier->more)};
  }
  if (!open && has_opened(split, start)) return {split, is_outdated(split, start)->old_end};
  return {split, offset, given};
}

void SplitQueue::catch_up(const WindowStart& start, const std::map<uint64_t, uint64_t>& given,
                          WindowStart& end) {
  if (must_restart(end)) {
    end.owed = pass_ > 0 ? kAllRecords : std::max(end.owed, end.records);
    end.open.clear();
    end.rereads.clear();
  }
  for (const auto& [split, alterations] : history_->alterations) {
    if (part_of(split) > end.additions.size() || !is_outdated(split, end)) continue;
    if (const OpenSplit* open = find_split(end.open, split)) close(*open, end);
    erase_split(end.open, split);
    erase_split(end.rereads, split);
    if (is_gone(split) || !has_opened(split, end)) continue;
    end.rereads.push_back(reread_of(split, given.contains(split) ? given.at(split) : 0, start));
  }
  end.additions.resize(changes(), {pass_, 0});
  end.taken_before.clear();
  end.limits = {};
}

}  // namespace tokenloom
