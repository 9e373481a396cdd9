#include "order/streaming/ledger.hpp"

#include <algorithm>

namespace tokenloom {

Ledger::Ledger(const LanePosition& from)
    : run_(from.run), saved_phases_(from.phases), anchor_(from), edited_(from.sources.size()) {
  for (const auto& source : from.sources) front_.push_back(source->anchor);
  // The later ones are noted again as the mixer reaches them.
  if (anchor_.phases.size() > 1) anchor_.phases.resize(1);
  // So are the excluded records.
  for (uint32_t source = 0; source < from.sources.size(); ++source) {
    if (!from.sources[source]->excluded.empty()) edit(source).excluded.clear();
  }
}

SourcePosition& Ledger::edit(uint32_t source) {
  if (edited_[source] == nullptr) {
    auto copy = std::make_shared<SourcePosition>(*anchor_.sources[source]);
    edited_[source] = copy.get();
    edited_numbers_.push_back(source);
    anchor_.sources[source] = std::move(copy);
  }
  return *edited_[source];
}

void Ledger::add_change(uint32_t source, std::optional<Run> run) {
  edit(source);
  changes_.push_back({source, front_[source], run});
  held_ += run.has_value();
  release(0);
}

void Ledger::note_phase(uint64_t phase) {
  run_ = {};
  anchor_.phases.push_back({held_, phase});
  pass_phase_marks();
}

std::optional<uint64_t> Ledger::saved_phase() const {
  const auto next = std::ranges::upper_bound(saved_phases_, released_ + held_, {}, &PhaseMark::document);
  if (next == saved_phases_.begin() || next == saved_phases_.end()) return std::nullopt;
  return next[-1].phase;
}

// A packer may not yet have drawn again all that it held when the state was saved.
std::vector<PhaseMark> Ledger::phase_marks() const {
  std::vector<PhaseMark> marks = anchor_.phases;
  if (marks.empty()) return marks;
  uint64_t drawn = held_;
  for (const PhaseMark& mark : saved_phases_) {
    if (mark.document < released_ + held_) continue;
    drawn = mark.document - released_;
    if (mark.phase > marks.back().phase) marks.push_back({drawn, mark.phase});
  }
  if (drawn > marks.back().document) marks.push_back({drawn, marks.back().phase});
  return marks;
}

void Ledger::pass_phase_marks() {
  std::vector<PhaseMark>& marks = anchor_.phases;
  while (marks.size() > 1 && marks[1].document == 0) {
    marks.erase(marks.begin());
    anchor_.run = {};
  }
}

void Ledger::release(size_t count) {
  while (!changes_.empty() && (count > 0 || !changes_.front().run)) {
    Change& change = changes_.front();
    edit(change.source).anchor = std::move(change.progress);
    if (change.run) {
      anchor_.run = *change.run;
      --count;
      --held_;
      ++released_;
      for (PhaseMark& mark : anchor_.phases) mark.document -= mark.document > 0;
      pass_phase_marks();
    }
    changes_.pop_front();
  }
}

void Ledger::count_row(const Row& row) {
  for (const Piece& piece : row.pieces) {
    EmitCounts& counts = edit(piece.document.source).counts.emitted;
    counts.documents += piece.first;
    counts.tokens += piece.length - piece.overlap;
    counts.overlap += piece.overlap;
  }
  edit(row.pieces.back().document.source).counts.emitted.padding += row.padding;
}

void Ledger::restart_shares() {
  for (uint32_t source = 0; source < front_.size(); ++source) {
    EmitCounts& counts = edit(source).counts.emitted;
    counts.earlier_documents = counts.documents;
    counts.earlier_tokens = counts.tokens;
  }
}

LanePosition Ledger::save(size_t& bytes) {
  bytes +=
      edited_numbers_.size() * sizeof(SourcePosition) + anchor_.sources.size() * sizeof anchor_.sources[0];
  for (const uint32_t source : edited_numbers_) {
    SourcePosition& saved = *std::exchange(edited_[source], nullptr);
    std::erase_if(saved.excluded, [&saved](uint64_t record) { return record < saved.anchor.counts.records; });
    bytes += saved.excluded.size() * sizeof saved.excluded[0];
    SourceCounts& counts = saved.counts;
    counts.read = front_[source].counts;
    counts.passes = front_[source].cursor.pass;
  }
  edited_numbers_.clear();
  LanePosition lane = anchor_;
  lane.phases = phase_marks();
  return lane;
}

}  // namespace tokenloom
