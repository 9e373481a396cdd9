#pragma once

#include <deque>
#include <optional>

#include "order/streaming/position.hpp"

namespace tokenloom {

// A lane's progress at two places. The front is where the mixer stands. The anchor trails it, at the first
// document that the packer has not released, and is what a state holds: a mixer made from the anchor gives
// the documents from there on again.
class Ledger {
 public:
  explicit Ledger(const LanePosition& from);

  std::span<SourceProgress> front() { return front_; }
  Run& run() { return run_; }
  // At the front.
  std::optional<uint64_t> phase() const {
    return anchor_.phases.empty() ? std::nullopt : std::optional(anchor_.phases.back().phase);
  }
  // The phase in which the next document was drawn before the state was saved, if it was.
  std::optional<uint64_t> saved_phase() const;

  // Call one of these after each change to a source's front.
  void note_change(uint32_t source) { add_change(source, std::nullopt); }
  void note_document(uint32_t source) { add_change(source, run_); }
  void note_excluded(uint32_t source, uint64_t record) { edit(source).excluded.push_back(record); }
  // The next document is of this phase. That ends a run.
  void note_phase(uint64_t phase);
  // Moves the anchor past `count` documents, and on past the records that were left out after them.
  void release(size_t count);

  void count_row(const Row& row);
  // Lets the shares that stats() shows count from the next row.
  void restart_shares();
  // Takes back padding that count_row() gave to a source, since the row's batch is narrower than it could be.
  void spare_padding(uint32_t source, uint64_t places) { edit(source).counts.emitted.padding -= places; }

  // The lane at its anchor. Adds to `bytes` the memory that this takes beyond the last one saved.
  LanePosition save(size_t& bytes);

 private:
  struct Change {
    uint32_t source;
    SourceProgress progress;
    std::optional<Run> run;  // Set if the change gave a document.
  };

  void add_change(uint32_t source, std::optional<Run> run);
  void pass_phase_marks();
  std::vector<PhaseMark> phase_marks() const;
  SourcePosition& edit(uint32_t source);

  std::vector<SourceProgress> front_;
  Run run_;
  std::deque<Change> changes_;  // From the anchor to the front.
  uint64_t released_ = 0;       // Documents before the anchor, since this ledger was made.
  uint64_t held_ = 0;           // And from there to the front.
  const std::vector<PhaseMark> saved_phases_;
  LanePosition anchor_;
  // The sources that have moved since the last save. They are copies, which no saved position shares.
  std::vector<SourcePosition*> edited_;
  std::vector<uint32_t> edited_numbers_;
};

}  // namespace tokenloom
