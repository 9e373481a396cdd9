#pragma once

#include <map>
#include <optional>
#include <vector>

#include "order/streaming/file_history.hpp"
#include "order/streaming/lane_share.hpp"

namespace tokenloom {

// The splits that one lane opens in a pass over a text source, numbered as its FileHistory has them. All that
// moves is in the WindowStart that each call takes, which may lag behind the history by some changes.
class SplitQueue {
 public:
  // Keeps `input`.
  SplitQueue(const RecordInput& input, const StreamOrder& order, uint64_t pass);

  uint64_t pass() const { return pass_; }
  // Throws StateError if `at` names what the source lacks.
  void check(const WindowStart& at) const;

  std::optional<OpenSplit> next(WindowStart& at);
  Stripe stripe(uint64_t split, const WindowStart& at);
  void close(const OpenSplit& place, WindowStart& at) const;
  void start_next_pass(WindowStart& at);

  bool has_changed() const { return history_ != nullptr; }
  uint64_t changes() const { return history_ ? history_->changes() : 0; }
  bool is_behind(const WindowStart& at) const { return at.additions.size() < changes(); }
  bool must_restart(const WindowStart& at) const {
    return history_ && at.additions.size() < history_->restart;
  }
  // Precondition: its file is there.
  uint64_t in_input(uint64_t split) const { return history_ ? history_->in_input[split].value_or(0) : split; }
  bool is_gone(uint64_t split) const { return history_ && !history_->in_input[split]; }
  // The first removal or edit of the split's file that `at` has not taken on, or null.
  const FileHistory::Alteration* is_outdated(uint64_t split, const WindowStart& at) const;
  // How often a record of the split has been given before. Call it once for each.
  uint64_t count_pass(uint64_t split, const RawRecord& record, WindowStart& at) const;

  // Takes on all changes at `end`. `given` has how many records each outdated split has given since `start`.
  void catch_up(const WindowStart& start, const std::map<uint64_t, uint64_t>& given, WindowStart& end);

 private:
  uint64_t first_of(uint64_t part) const { return part > 0 ? history_->part_ends[part - 1] : 0; }
  uint64_t part_of(uint64_t split) const;
  const LaneShare& share(uint64_t part, const WindowStart& at);
  uint64_t left_in(uint64_t part, const WindowStart& at);
  uint64_t head_of(uint64_t part, const WindowStart& at);
  std::optional<uint64_t> next_part(WindowStart& at);
  bool has_opened(uint64_t split, const WindowStart& at);
  OpenSplit start_of(uint64_t split, const WindowStart& at);
  const std::vector<FileHistory::Alteration>* alterations_of(uint64_t split) const;
  Reread reread_of(uint64_t split, uint64_t given, const WindowStart& start);

  const RecordInput& input_;
  const FileHistory* const history_;
  const StreamOrder order_;
  uint64_t pass_;
  // Of each part in this pass. Made on first use, since that goes through all its splits.
  std::vector<std::optional<LaneShare>> shares_;
};

}  // namespace tokenloom
