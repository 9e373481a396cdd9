#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "order/streaming/source_stream.hpp"

namespace tokenloom {

// Which records of one split are a lane's. Every lane that shares the split goes through all of its records,
// and they reach the same verdicts without talking to one another.
struct Stripe {
  // A choice between two groups of lanes, on the way to ours. It keeps the amount that each group gets in
  // proportion, and OpenSplit::leads holds how far the left group is ahead.
  struct Fork {
    int64_t left_share;  // Of kWhole.
    bool is_left;        // Our lane is in the left group.
    uint64_t key;
  };
  static constexpr int64_t kWhole = 1 << 20;

  // Either every `period`th record is ours, OpenSplit::countdown records from now, or `forks` decide.
  uint64_t period = 1;
  std::vector<Fork> forks;
  bool by_bytes = false;  // Forks weigh records by their size, instead of counting them.

  bool is_shared() const { return period > 1 || !forks.empty(); }
  // These two take the record at `place`.
  bool owns(const OpenSplit& place, const RawRecord& record) const;
  void move_past(OpenSplit& place, const RawRecord& record) const;
};

// One lane's part of one pass over a text source.
class LaneShare {
 public:
  using StoredBytes = std::function<uint64_t(uint64_t split)>;

  LaneShare(uint64_t split_count, const StoredBytes& stored_bytes, const StreamOrder& order, uint64_t pass);

  // How many splits the lane opens.
  uint64_t size() const;
  // The lane's split that comes after `opened` others, which must be fewer than size().
  uint64_t split_after(uint64_t opened) const;
  // `countdown` is what the last split ended with.
  OpenSplit start_of(uint64_t split, uint64_t countdown) const;
  Stripe stripe(uint64_t split) const;

 private:
  enum class Rule : uint8_t {
    kWholeSplits,  // Lanes take turns at the splits, whatever their sizes.
    kAllSplits,    // Lanes take turns at the records of every split.
    kEqualBytes,   // The splits are laid end to end and cut into one equal stretch for each lane.
  };
  struct SharedSplit {
    uint64_t split;
    std::vector<Stripe::Fork> forks;
  };

  void choose_rule(const StoredBytes& stored_bytes);
  void cut_equal_bytes(const StoredBytes& stored_bytes);
  uint64_t first_countdown(uint64_t split) const;

  StreamOrder order_;
  uint64_t pass_;
  uint64_t split_count_;
  Rule rule_ = Rule::kWholeSplits;
  uint64_t deal_key_ = 0;            // Decides who gets what, in version 2.
  std::vector<uint64_t> own_;        // For kEqualBytes: the splits that the lane's stretch touches,
  std::vector<SharedSplit> shared_;  // and those at its ends that other lanes touch too.
};

}  // namespace tokenloom
