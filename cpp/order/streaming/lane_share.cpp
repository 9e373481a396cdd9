#include "order/streaming/lane_share.hpp"

#include <algorithm>

#include "base/random.hpp"

namespace tokenloom {
namespace {

using Wide = __uint128_t;

// Bytes say little of how many documents a stretch holds, so where documents set the pace, each lane decodes
// all of a source up to this size. In a larger one the differences average out.
constexpr uint64_t kCheapToDecodeBytes = 256 << 20;
// A cut that is this near to a split's edge, in parts of a lane's stretch, moves there. That spares a lane
// from decoding a split for a sliver of it.
constexpr uint64_t kNearEdge = 64;
// With less than about a document for each lane, most lanes would read pass after pass for nothing.
constexpr uint64_t kLeastBytesPerLane = 256;
constexpr uint64_t kLanesOfTinySource = 16;

int64_t weight_of(const Stripe& stripe, const RawRecord& record) {
  // A bad record's bytes are a message, which may change between releases.
  const bool is_sized = stripe.by_bytes && record.kind != RawRecord::Kind::kBad;
  return 1 + static_cast<int64_t>(is_sized ? std::min<size_t>(record.bytes.size(), UINT32_MAX) : 0);
}

// A record goes to the group that is behind. The draw decides while they are within one record of each other,
// so that a pattern in the file favours neither, and a file's only record may go to either.
bool goes_left(const Stripe::Fork& fork, int64_t lead, int64_t weight, const OpenSplit& place) {
  const uint64_t draw = multiply_high(hash_values(fork.key, place.position.offset), Stripe::kWhole);
  return lead < weight * (fork.left_share - static_cast<int64_t>(draw));
}

// The forks from lanes `first` to `last` down to `lane`. Lane v's part of the split starts at `start(v)`.
template <typename Start>
std::vector<Stripe::Fork> forks_to(uint64_t lane, uint64_t first, uint64_t last, Start start, uint64_t key) {
  std::vector<Stripe::Fork> forks;
  while (first < last) {
    const uint64_t right = (first + last + 1) / 2;
    const Wide share = (start(right) - start(first)) * Stripe::kWhole / (start(last + 1) - start(first));
    forks.push_back({static_cast<int64_t>(share), lane < right, hash_values(key, right)});
    if (lane < right) {
      last = right - 1;
    } else {
      first = right;
    }
  }
  return forks;
}

}  // namespace

bool Stripe::owns(const OpenSplit& place, const RawRecord& record) const {
  for (size_t i = 0; i < forks.size(); ++i) {
    if (goes_left(forks[i], place.leads[i], weight_of(*this, record), place) != forks[i].is_left)
      return false;
  }
  return place.countdown == 0;
}

void Stripe::move_past(OpenSplit& place, const RawRecord& record) const {
  for (size_t i = 0; i < forks.size(); ++i) {
    const int64_t weight = weight_of(*this, record);
    const bool left = goes_left(forks[i], place.leads[i], weight, place);
    place.leads[i] += weight * ((left ? kWhole : 0) - forks[i].left_share);
    if (left != forks[i].is_left) break;
  }
  place.countdown = (place.countdown > 0 ? place.countdown : period) - 1;
  place.position = record.after;
}

LaneShare::LaneShare(uint64_t split_count, const StoredBytes& stored_bytes, const StreamOrder& order,
                     uint64_t pass)
    : order_(order), pass_(pass), split_count_(split_count) {
  if (order.lanes > 1) choose_rule(stored_bytes);
  if (rule_ == Rule::kEqualBytes) cut_equal_bytes(stored_bytes);
}

void LaneShare::choose_rule(const StoredBytes& stored_bytes) {
  rule_ = Rule::kAllSplits;
  // Without a shuffle, text is dealt record by record as a store is, so that the two give the same rows.
  if (!order_.shuffle) return;
  uint64_t total = 0;
  uint64_t largest = 0;
  for (size_t split = 0; split < split_count_; ++split) {
    total += stored_bytes(split);
    largest = std::max(largest, stored_bytes(split));
  }
  if (order_.version == 1) {
    if (split_count_ >= order_.lanes && largest <= 2 * total / order_.lanes) rule_ = Rule::kWholeSplits;
    return;
  }
  if (!order_.dealt_by_count || total > kCheapToDecodeBytes) rule_ = Rule::kEqualBytes;
  // A lane keeps its first share for its second pass. Whatever it repeats then, it has itself given before,
  // so repeats are counted rightly though lanes end a pass at different times. Later passes are dealt anew.
  deal_key_ = hash_values(order_.key, Purpose::kLaneShare, std::max<uint64_t>(pass_, 1));
  if (pass_ > 1 && total > 0 && total < kLeastBytesPerLane * order_.lanes &&
      order_.lanes > kLanesOfTinySource) {
    deal_key_ = hash_values(deal_key_, order_.lane / kLanesOfTinySource);
    order_.lane %= kLanesOfTinySource;
    order_.lanes = kLanesOfTinySource;
  }
}

// Places are in bytes times the number of lanes, so that lane v's stretch starts at exactly v * total.
void LaneShare::cut_equal_bytes(const StoredBytes& stored_bytes) {
  const auto size_of = [&](uint64_t split) { return Wide{std::max<uint64_t>(1, stored_bytes(split))}; };
  Wide total = 0;
  for (size_t split = 0; split < split_count_; ++split) total += size_of(split);
  const Wide near = total / kNearEdge + 1;
  const uint64_t lane = order_.lane;

  const Permutation laid(split_count_, deal_key_);
  Wide end = 0;
  for (uint64_t place = 0; place < split_count_ && end < (lane + 1) * total; ++place) {
    const uint64_t split = laid[place];
    const Wide begin = std::exchange(end, end + size_of(split) * order_.lanes);
    // The lanes that hold the split's first and last bytes, once cuts near its edges have moved.
    auto first = static_cast<uint64_t>((begin + near - 1) / total);
    auto last = static_cast<uint64_t>((end - std::min(end, near)) / total);
    if (first >= last) first = last = static_cast<uint64_t>((begin + end) / 2 / total);
    if (lane < first || lane > last) continue;
    own_.push_back(split);
    if (first == last) continue;
    const auto start = [&](uint64_t other) {
      return other == first ? begin : other > last ? end : other * total;
    };
    shared_.push_back({split, forks_to(lane, first, last, start, hash_values(deal_key_, split))});
  }
  Random(hash_values(order_.key, Purpose::kSplitOrder, pass_, lane)).shuffle(std::span(own_));
}

uint64_t LaneShare::size() const {
  if (rule_ == Rule::kEqualBytes) return own_.size();
  if (rule_ == Rule::kAllSplits) return split_count_;
  return (split_count_ + order_.lanes - 1 - order_.first_place(pass_, split_count_)) / order_.lanes;
}

uint64_t LaneShare::split_after(uint64_t opened) const {
  if (rule_ == Rule::kEqualBytes) return own_[opened];
  const bool whole = rule_ == Rule::kWholeSplits;
  const uint64_t place = whole ? opened * order_.lanes + order_.first_place(pass_, split_count_) : opened;
  if (!order_.shuffle) return place;
  const uint64_t key = hash_values(order_.key, Purpose::kSplitOrder, pass_, whole ? 0 : order_.lane);
  return Permutation(split_count_, key)[place];
}

OpenSplit LaneShare::start_of(uint64_t split, uint64_t countdown) const {
  if (rule_ != Rule::kAllSplits) return {split, {}, 0, std::vector<int64_t>(stripe(split).forks.size())};
  return {split, {}, order_.shuffle ? first_countdown(split) : countdown, {}};
}

// Splits start at different lanes, or files of one record would all go to the same one.
uint64_t LaneShare::first_countdown(uint64_t split) const {
  const uint64_t turn = order_.version == 1 ? hash_values(order_.key, Purpose::kStripe, pass_, split)
                                            : Permutation(split_count_, deal_key_)[split] + (deal_key_ >> 32);
  return (order_.lane + turn % order_.lanes) % order_.lanes;
}

Stripe LaneShare::stripe(uint64_t split) const {
  Stripe stripe;
  if (rule_ == Rule::kAllSplits) stripe.period = order_.lanes;
  stripe.by_bytes = !order_.dealt_by_count;
  const auto found = std::ranges::find(shared_, split, &SharedSplit::split);
  if (found != shared_.end()) stripe.forks = found->forks;
  return stripe;
}

}  // namespace tokenloom
