#include "order/streaming/streaming_order.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "order/mixture/phases.hpp"
#include "order/streaming/length_groups.hpp"
#include "order/streaming/mixer.hpp"

namespace tokenloom {
namespace {

// Lanes that have not begun are opened this far ahead of their first row, so that they read side by side, and
// a rank with very many pays only for those that it reaches.
constexpr size_t kLanesAhead = 16;

void check_position(const OrderSetup& setup, const LanePosition& lane) {
  bool valid = lane.sources.size() == setup.sources.size() && lane.run.source < setup.sources.size() &&
               lane.lane < setup.mix.lanes;
  for (size_t i = 0; valid && i < setup.sources.size(); ++i) {
    const Cursor& cursor = lane.sources[i]->anchor.cursor;
    valid = setup.sources[i].documents || cursor.window || cursor.taken + cursor.part == 0;
  }
  for (const PhaseMark& mark : lane.phases)
    valid = valid && setup.mix.phases && mark.phase < setup.mix.phases->size();
  if (!valid)
    throw StateError("lane " + std::to_string(lane.lane) + " of the state does not fit the sources");
}

class StreamingOrder final : public RowSource {
 public:
  StreamingOrder(const OrderSetup& setup, StreamingPosition::Lanes from, uint64_t row)
      : setup_(setup),
        caps_(setup_),
        row_(row),
        saved_(std::move(from)),
        lanes_(saved_.size()),
        by_number_(setup.mix.lanes) {
    for (size_t i = 0; i < lanes_.size(); ++i) {
      check_position(setup, *saved_[i]);
      by_number_[saved_[i]->lane] = &lanes_[i];
    }
  }

  bool has_lane(uint64_t number) const { return by_number_[number] != nullptr; }

  // Checks the lanes that have begun against the data. They all start reading before any is waited for.
  void resume() {
    for (size_t i = 0; i < lanes_.size(); ++i) {
      if (!saved_[i]->is_at_start()) open_mixer(i);
    }
    for (size_t i = 0; i < lanes_.size(); ++i) {
      if (!saved_[i]->is_at_start()) open_packer(i);
    }
    take_notices();  // They were given before the state was saved.
  }

  uint64_t plan(uint64_t first, uint64_t count, std::span<Row> own) override {
    const uint64_t planned = plan_rows(first, count, own);
    spare_padding();
    return planned;
  }

  uint64_t plan_rows(uint64_t first, uint64_t count, std::span<Row> own) {
    for (uint64_t i = 0; i < count; ++i) {
      row_ = first + i;
      Lane* lane = by_number_[row_ % by_number_.size()];
      if (lane == nullptr) {
        restart_shares_at_new_phase();
        continue;
      }
      setup_.workers.check_cancelled();
      const auto index = static_cast<size_t>(lane - lanes_.data());
      if (!lane->packer) open_packer(index);
      note_moved(index);
      const bool is_own = i % setup_.ranks == setup_.rank && i / setup_.ranks < own.size();
      Row& row = is_own ? own[i / setup_.ranks] : other_;
      lane->mixer->begin_row(row_);
      if (!next_row(*lane->packer, row)) return i;
      restart_shares_at_new_phase();
      lane->mixer->ledger().count_row(row);
      if (pad_rule_.varies()) {
        extents_.push_back(
            {i % setup_.ranks, lane, row.pieces.back().document.source, pad_rule_.extent(row)});
      }
    }
    return count;
  }

  std::shared_ptr<const OrderPosition> save() override {
    return save_moved([](const LanePosition& /*before*/, LanePosition now) { return now; });
  }

  // Dropped rows stay ahead of the position: with another batch size, a resumed run may yet take them.
  std::shared_ptr<const OrderPosition> save_as_dropped() override {
    return save_moved([](LanePosition before, const LanePosition& now) {
      for (size_t i = 0; i < now.sources.size(); ++i) {
        SourcePosition source = *before.sources[i];
        SourceCounts counts = now.sources[i]->counts;
        counts.read.dropped_documents += counts.emitted.documents - source.counts.emitted.documents;
        counts.read.dropped_tokens += counts.emitted.tokens - source.counts.emitted.tokens;
        counts.emitted = source.counts.emitted;
        source.counts = counts;
        before.sources[i] = std::make_shared<SourcePosition>(std::move(source));
      }
      return before;
    });
  }

  std::vector<Notice> take_notices() override {
    collect_notices();
    return std::exchange(notices_, {});
  }

 private:
  struct Lane {
    std::unique_ptr<Mixer> mixer;
    std::unique_ptr<Packer> packer;
    bool moved = false;  // Since the last save.
  };

  // Only a list that changed on a resume leaves excluded documents with the packer.
  bool next_row(Packer& packer, Row& row) const {
    do {
      row.pieces.clear();
      row.examples.clear();
      if (!packer.next(row)) return false;
      if (std::erase_if(row.pieces, [](const Piece& piece) { return piece.document.is_excluded; }) > 0)
        setup_.layout.finish(row, row.examples.empty() ? 0 : row.examples[0].key);
    } while (row.pieces.empty());
    return true;
  }

  struct PlannedExtent {
    uint64_t rank;
    Lane* lane;
    uint32_t source;
    PadRule::Extent extent;
  };

  // A rank that plans one row of a batch plans them all, so it knows how wide the batch is.
  void spare_padding() {
    std::map<uint64_t, uint64_t> longest;
    for (const PlannedExtent& row : extents_)
      longest[row.rank] = std::max(longest[row.rank], row.extent.length);
    for (const PlannedExtent& row : extents_)
      row.lane->mixer->ledger().spare_padding(row.source, pad_rule_.spared(row.extent, longest[row.rank]));
    extents_.clear();
  }

  void open_mixer(size_t index) {
    if (!lanes_[index].mixer)
      lanes_[index].mixer = std::make_unique<Mixer>(setup_, caps_, *saved_[index], row_, lanes_.size());
  }

  void open_packer(size_t index) {
    for (size_t i = index; i < std::min(index + kLanesAhead, lanes_.size()); ++i) open_mixer(i);
    Lane& lane = lanes_[index];
    lane.mixer->verify();
    const LanePosition& from = *saved_[index];
    lane.packer = pad_rule_.group > 0 ? open_length_groups(setup_, from.lane, *lane.mixer, from.packer)
                                      : setup_.layout.open(*lane.mixer, from.packer);
    lane.mixer->exclusions().end_resume();
    note_moved(index);
  }

  void restart_shares_at_new_phase() {
    const Phases* phases = setup_.mix.phases.get();
    if (phases == nullptr || phases->first_row(phases->at(row_)) != row_) return;
    for (size_t i = 0; i < lanes_.size(); ++i) {
      if (!lanes_[i].packer) continue;
      lanes_[i].mixer->ledger().restart_shares();
      note_moved(i);
    }
  }

  void note_moved(size_t index) {
    if (!std::exchange(lanes_[index].moved, true)) moved_.push_back(index);
  }

  void collect_notices() {
    for (const size_t index : moved_)
      std::ranges::move(lanes_[index].mixer->take_notices(), std::back_inserter(notices_));
  }

  // Saves `choose(the lane as last saved, the lane now)` for each lane that has moved.
  template <typename Choose>
  std::shared_ptr<const OrderPosition> save_moved(Choose choose) {
    collect_notices();
    size_t bytes = saved_.size() * sizeof saved_[0];
    for (const size_t index : moved_) {
      Lane& lane = lanes_[index];
      LanePosition now = lane.mixer->ledger().save(bytes);
      now.packer = lane.packer->position();
      saved_[index] = std::make_shared<LanePosition>(choose(*saved_[index], std::move(now)));
      lane.moved = false;
    }
    moved_.clear();
    return std::make_shared<StreamingPosition>(saved_, bytes);
  }

  const OrderSetup setup_;
  const Caps caps_;
  uint64_t row_;  // That is being planned, or will be first.
  StreamingPosition::Lanes saved_;
  std::vector<Lane> lanes_;       // Beside `saved_`.
  std::vector<Lane*> by_number_;  // Null for another rank's lane.
  std::vector<size_t> moved_;
  Row other_;  // Another rank's row. Its memory is used again.
  std::vector<Notice> notices_;
  const PadRule pad_rule_ = setup_.layout.pad_rule();
  std::vector<PlannedExtent> extents_;  // Of the step's rows, where batches vary in width.
};

}  // namespace

std::vector<uint64_t> lanes_of_rank(uint64_t lanes, uint64_t rank, uint64_t ranks, uint64_t row) {
  const uint64_t step = std::gcd(lanes, ranks);
  std::vector<uint64_t> needed;
  for (uint64_t lane = (row + rank) % step; lane < lanes; lane += step) needed.push_back(lane);
  return needed;
}

std::unique_ptr<RowSource> open_streaming_order(const OrderSetup& setup, const OrderPosition* from,
                                                std::optional<uint64_t> row) {
  const std::vector<uint64_t> needed =
      lanes_of_rank(setup.mix.lanes, setup.rank, setup.ranks, row.value_or(0));
  StreamingPosition::Lanes lanes;
  if (from) {
    const auto* position = dynamic_cast<const StreamingPosition*>(from);
    if (position == nullptr) throw StateError("the state is from the indexed order");
    lanes = position->lanes();
  } else {
    for (const uint64_t lane : needed)
      lanes.push_back(std::make_shared<LanePosition>(LanePosition::start(lane, setup.sources.size())));
  }
  auto order = std::make_unique<StreamingOrder>(setup, std::move(lanes), row.value_or(0));
  for (const uint64_t lane : needed) {
    if (row && !order->has_lane(lane)) throw StateError("the state lacks lane " + std::to_string(lane));
  }
  order->resume();
  return order;
}

}  // namespace tokenloom
