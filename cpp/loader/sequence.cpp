#include "loader/sequence.hpp"

#include <algorithm>
#include <numeric>

namespace tokenloom {
namespace {

void count_row(const Row& row, std::vector<EmitCounts>& emitted) {
  for (const Piece& piece : row.pieces) {
    EmitCounts& counts = emitted[piece.document.source];
    counts.documents += piece.first;
    counts.tokens += piece.length - piece.overlap;
    counts.overlap += piece.overlap;
  }
  emitted[row.pieces.back().document.source].padding += row.padding;
}

void check_position(const LoaderOptions& options, const LanePosition& lane) {
  bool valid = lane.anchor.sources.size() == options.sources.size() &&
               lane.anchor.run.source < options.sources.size() && lane.lane < options.mix.lanes;
  for (size_t i = 0; valid && i < options.sources.size(); ++i) {
    const Cursor& cursor = lane.anchor.sources[i].cursor;
    valid = options.sources[i].documents || cursor.window || cursor.taken == 0;
  }
  if (!valid)
    throw StateError("lane " + std::to_string(lane.lane) + " of the state does not fit the sources");
}

}  // namespace

std::vector<uint64_t> lanes_of_rank(uint64_t lanes, uint64_t rank, uint64_t ranks, uint64_t row) {
  const uint64_t step = std::gcd(lanes, ranks);
  std::vector<uint64_t> needed;
  for (uint64_t lane = (row + rank) % step; lane < lanes; lane += step) needed.push_back(lane);
  return needed;
}

Sequence::Sequence(const LoaderOptions& options, const Position& from, Workers& workers)
    : options_(options),
      workers_(workers),
      position_(from),
      lanes_(from.lanes.size()),
      by_number_(options.mix.lanes) {
  // Every lane starts reading before any is waited for.
  for (size_t i = 0; i < lanes_.size(); ++i) {
    const LanePosition& lane = from.lanes[i];
    check_position(options, lane);
    lanes_[i].mixer =
        std::make_unique<Mixer>(options.sources, options.mix, options.format->fit(), lane.lane, options.round,
                                lane.anchor, workers, 1.0 / static_cast<double>(lanes_.size()));
    lanes_[i].emitted = lane.emitted;
    by_number_[lane.lane] = &lanes_[i];
  }
  // A short last step moves a rank on to other lanes, which it needs only if there are more rows.
  const bool has_rows = !options.max_rows || from.row < *options.max_rows;
  for (const uint64_t lane : lanes_of_rank(options.mix.lanes, options.rank, options.ranks, from.row)) {
    if (has_rows && by_number_[lane] == nullptr) {
      throw StateError("the state lacks lane " + std::to_string(lane));
    }
  }
  for (size_t i = 0; i < lanes_.size(); ++i) {
    lanes_[i].mixer->verify();
    lanes_[i].layout = options.format->open(*lanes_[i].mixer, from.lanes[i].layout);
  }
  take_notices();  // They were given before the state was saved.
  save_position();
}

// Returns how many rows of the sequence the step holds.
uint64_t Sequence::plan_rows(std::vector<Row>& own) {
  uint64_t count = options_.batch_size * options_.ranks;
  if (options_.max_rows)
    count = std::min(count, *options_.max_rows - std::min(*options_.max_rows, position_.row));
  for (uint64_t i = 0; i < count; ++i) {
    Lane* lane = by_number_[(position_.row + i) % by_number_.size()];
    if (lane == nullptr) continue;
    workers_.check_cancelled();
    Row row;
    Row& planned = i % options_.ranks == options_.rank ? own[i / options_.ranks] : row;
    if (!lane->layout->next(planned)) return i;
    count_row(planned, lane->emitted);
  }
  return count;
}

std::optional<std::vector<Row>> Sequence::next_step() {
  std::vector<Row> own(options_.batch_size);
  const uint64_t rows = plan_rows(own);
  const uint64_t missing = options_.batch_size * options_.ranks - rows;
  if (rows == 0 || (missing > 0 && options_.drop_last)) {
    drop_step(rows);
    return std::nullopt;
  }
  position_.row += rows;
  position_.filler_rows += missing;
  save_position();
  return own;
}

void Sequence::save_position() {
  for (size_t i = 0; i < lanes_.size(); ++i) {
    LanePosition& saved = position_.lanes[i];
    const Lane& lane = lanes_[i];
    saved.anchor = lane.mixer->anchor();
    saved.layout = lane.layout->position();
    saved.emitted = lane.emitted;
    saved.front = lane.mixer->front();
  }
}

// Dropped rows stay ahead of the position: with another batch size, a resumed run may yet take them.
void Sequence::drop_step(uint64_t rows) {
  if (rows == 0) return save_position();
  position_.dropped_rows = rows;
  for (size_t i = 0; i < lanes_.size(); ++i) {
    LanePosition& saved = position_.lanes[i];
    for (size_t source = 0; source < saved.emitted.size(); ++source) {
      EmitCounts& kept = saved.emitted[source];
      kept.dropped_documents = lanes_[i].emitted[source].documents - kept.documents;
      kept.dropped_tokens = lanes_[i].emitted[source].tokens - kept.tokens;
    }
    saved.front = lanes_[i].mixer->front();
  }
}

std::vector<Notice> Sequence::take_notices() {
  std::vector<Notice> notices;
  for (Lane& lane : lanes_) std::ranges::move(lane.mixer->take_notices(), std::back_inserter(notices));
  return notices;
}

}  // namespace tokenloom
