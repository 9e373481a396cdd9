#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "json/spec.hpp"

namespace tokenloom {

// A mix that changes along the run: at given rows, and as sources reach their caps. It stands in for the
// sources' own weights, and for epochs.
class Phases {
 public:
  struct Member {
    size_t group = 0;  // Below the number of sources.
    std::optional<double> max_epochs;
    uint64_t records = 0;    // In a pass, if that is known without reading.
    bool read_once = false;  // Its input cannot be opened a second time.
  };

  explicit Phases(const Spec& spec);

  size_t size() const { return weights_.size(); }
  const std::vector<Member>& members() const { return members_; }

  size_t at(uint64_t row) const;
  uint64_t first_row(size_t phase) const { return phase == 0 ? 0 : ends_[phase - 1]; }
  // The last phase has no end here: max_rows ends the run.
  uint64_t end_row(size_t phase) const { return phase < ends_.size() ? ends_[phase] : UINT64_MAX; }
  // The same phases, with other ends for all but the last.
  Phases with_ends(std::vector<uint64_t> ends) const {
    Phases moved = *this;
    moved.ends_ = std::move(ends);
    return moved;
  }

  // A source that is not in the phase has 0.
  const std::vector<double>& weights(size_t phase) const { return weights_[phase]; }
  // The same, once the `spent` sources have left their parts to their groups. All may be 0.
  std::vector<double> weights(size_t phase, const std::vector<bool>& spent) const;

 private:
  std::vector<Member> members_;
  std::vector<std::vector<double>> weights_;
  std::vector<uint64_t> ends_;  // Of all but the last.
};

}  // namespace tokenloom
