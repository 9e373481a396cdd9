#include <algorithm>

#include "base/random.hpp"
#include "order/indexed/selection.hpp"
#include "order/indexed/source_rows.hpp"

namespace tokenloom {
namespace {

// Each pass turns the line of tokens by a random offset and cuts it into stripes, side by side. Rows follow
// one another down each stripe, and a sweep takes the same depth of all stripes:
//
//              stripe 0   stripe 1   stripe 2
//   sweep 0    rows 0-1   rows 0-1   rows 0-1
//   sweep 1    rows 2-3   rows 2-3   row 2       The last stripe may be shorter.
//
// A source that fits one sweep is one stripe.
class WindowRows final : public SourceRows {
 public:
  WindowRows(const RowSetup& setup, std::shared_ptr<const RowPattern> pattern, Workers& workers)
      : setup_(setup),
        pattern_(std::move(pattern)),
        selection_(setup.source, setup.most_hints, workers),
        overlap_(setup.shape.width - setup.shape.stride) {
    const uint64_t tokens = selection_.tokens();
    const uint64_t sweeps = ceiling(tokens, kBlockTokens * kBlocksPerSweep);
    const bool is_striped = setup.shuffle && sweeps > 1;
    sweep_depth_ = setup.shuffle && !is_striped ? kBlockTokens * kBlocksPerSweep : kBlockTokens;
    stripe_ = is_striped ? sweeps * kBlockTokens : std::max<uint64_t>(tokens, 1);
    stripes_ = std::max<uint64_t>(1, ceiling(tokens, stripe_));
    // A row that would hold only tokens of the row before it is left out.
    const uint64_t last = tokens - (stripes_ - 1) * stripe_;
    last_stripe_ = last > overlap_ ? last - overlap_ : stripes_ == 1 && last > 0;
  }

  uint64_t rows(const PassPlace& place) const override { return slots_above(place, stripe_); }

  Restart restart_at(const PassPlace& place) const override {
    const uint64_t sweep = sweep_of(place);
    return {sweep, place.row - slots_above(place, sweep * sweep_depth_)};
  }

  RowAddress locate(const PassPlace& place) override {
    uint64_t slot = place.row;
    if (setup_.shuffle) {
      if (place.pass != sweep_.pass || slot < sweep_.first || slot >= sweep_.end) sweep_ = find_sweep(place);
      slot = sweep_.first + sweep_.order[slot - sweep_.first];
    }
    const auto [row, stripe] = row_and_stripe(place, slot);
    const uint64_t depth = top(place) + start_of(row);
    const uint64_t begin = stripe * stripe_ + depth;
    const uint64_t end = std::min(
        begin - depth + std::min(top(place) + start_of(row + 1), stripe_) + overlap_, selection_.tokens());
    return {place.pass, (begin + sweep_.turn) % selection_.tokens(), begin == 0 ? kFirstRow : row,
            end - begin};
  }

  std::vector<uint64_t> rows_holding(uint64_t document, uint64_t pass) override {
    const uint64_t tokens = selection_.tokens();
    const Selection::Extent extent = selection_.extent_of(document);
    const uint64_t begin = (extent.begin + tokens - (setup_.shuffle ? turn_of(pass) : 0)) % tokens;
    const uint64_t end = begin + extent.end - extent.begin;
    std::vector<uint64_t> rows;
    add_rows_between(pass, begin - std::min(begin, overlap_), std::min(end, tokens), rows);
    if (end > tokens) add_rows_between(pass, 0, end - tokens, rows);
    return rows;
  }

  void plan(const RowAddress& address, Row& row, ReadCounts& counts) const override {
    selection_.read(address.unit, address.length, address.part == kFirstRow ? 0 : overlap_, row, counts);
    row.examples =
        pattern_->examples[address.part == kFirstRow ? 0 : address.part % pattern_->examples.size()];
  }

 private:
  static constexpr uint64_t kFirstRow = UINT64_MAX;  // Of a pass. It overlaps no other.

  struct Sweep {
    uint64_t pass = 0;
    uint64_t turn = 0;   // The pass's offset.
    uint64_t first = 0;  // Its slots, which are also its rows of the pass.
    uint64_t end = 0;
    Permutation order{1, 0};
  };

  Sweep find_sweep(const PassPlace& place) const {
    const uint64_t number = sweep_of(place);
    const uint64_t first = slots_above(place, number * sweep_depth_);
    const uint64_t end = slots_above(place, (number + 1) * sweep_depth_);
    return {place.pass, turn_of(place.pass), first, end,
            Permutation(end - first, hash_values(setup_.key, Purpose::kRowOrder, place.pass, number))};
  }

  uint64_t turn_of(uint64_t pass) const {
    return Random(hash_values(setup_.key, Purpose::kStoreOrder, pass)).below(selection_.tokens());
  }

  // The rows whose tokens, without those that the next row has too, lie in this stretch of the turned line.
  void add_rows_between(uint64_t pass, uint64_t begin, uint64_t end, std::vector<uint64_t>& rows) const {
    const uint64_t full_rows = rows_above({}, last_stripe_);
    while (begin < end) {
      const uint64_t stripe = begin / stripe_;
      const uint64_t row = rows_above({}, begin % stripe_ + 1) - 1;
      begin = stripe * stripe_ + std::min(start_of(row + 1), stripe_);
      if (stripe + 1 == stripes_ && row >= full_rows) break;
      const uint64_t slot = row * stripes_ + stripe - (row - std::min(row, full_rows));
      const Sweep sweep = find_sweep({pass, 0, slot});
      rows.push_back(setup_.shuffle ? sweep.first + sweep.order.index_of(slot - sweep.first) : slot);
    }
  }

  static uint64_t ceiling(uint64_t amount, uint64_t unit) { return (amount + unit - 1) / unit; }

  // The depth at which the pass's rows start.
  uint64_t top(const PassPlace& place) const { return place.first_sweep * sweep_depth_; }

  uint64_t start_of(uint64_t row) const {
    const size_t count = pattern_->examples.size();
    if (count == 1) return row * pattern_->starts.back();
    return row / count * pattern_->starts.back() + pattern_->starts[row % count];
  }

  // The rows of a stripe that start above this depth.
  uint64_t rows_above(const PassPlace& place, uint64_t depth) const {
    const uint64_t tokens = depth - std::min(depth, top(place));
    const std::vector<uint64_t>& starts = pattern_->starts;
    return tokens / starts.back() * pattern_->examples.size() +
           static_cast<uint64_t>(std::ranges::lower_bound(starts, tokens % starts.back()) - starts.begin());
  }

  // Slots number the rows of all stripes: first those that are a stripe's row 0, and so on.
  uint64_t slots_above(const PassPlace& place, uint64_t depth) const {
    return rows_above(place, std::min(depth, stripe_)) * (stripes_ - 1) +
           rows_above(place, std::min(depth, last_stripe_));
  }

  std::pair<uint64_t, uint64_t> row_and_stripe(const PassPlace& place, uint64_t slot) const {
    if (stripes_ == 1) return {slot, 0};
    const uint64_t full_rows = rows_above(place, last_stripe_);
    if (slot < full_rows * stripes_) return {slot / stripes_, slot % stripes_};
    slot -= full_rows * stripes_;
    return {full_rows + slot / (stripes_ - 1), slot % (stripes_ - 1)};
  }

  uint64_t sweep_of(const PassPlace& place) const {
    return (top(place) + start_of(row_and_stripe(place, place.row).first)) / sweep_depth_;
  }

  const RowSetup setup_;
  const std::shared_ptr<const RowPattern> pattern_;
  const Selection selection_;
  const uint64_t overlap_;
  uint64_t sweep_depth_;
  uint64_t stripe_;  // In tokens.
  uint64_t stripes_;
  uint64_t last_stripe_;
  Sweep sweep_;  // Of the last row that was located.
};

}  // namespace

std::unique_ptr<SourceRows> window_rows(const RowSetup& setup, std::shared_ptr<const RowPattern> pattern,
                                        Workers& workers) {
  return std::make_unique<WindowRows>(setup, std::move(pattern), workers);
}

}  // namespace tokenloom
