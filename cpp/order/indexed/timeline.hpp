#pragma once

#include <optional>
#include <vector>

#include "order/mixture/row_mixture.hpp"
#include "tokenloom/mix.hpp"

namespace tokenloom {

// What the timeline knows of a source at its origin.
struct SourceClock {
  double weight = 1;
  uint64_t epochs = 0;         // That it has finished.
  uint64_t left = 0;           // Rows until it finishes the next. Not 0.
  uint64_t rows = 0;           // Of each later one.
  uint64_t most = UINT64_MAX;  // Rows until it reaches its max_epochs.

  // These count rows from the origin.
  uint64_t end_of(uint64_t epoch) const;
  uint64_t epochs_after(uint64_t given) const {
    return epochs + (given < left ? 0 : 1 + (given - left) / rows);
  }
};

// A stretch of the run in which the mix does not change.
struct Stage {
  uint64_t first = 0;
  uint64_t end = 0;
  std::vector<uint64_t> before;  // Each source's rows from the origin to `first`.
  RowMixture mixture;

  // Both count from the origin. Precondition: the row is in the stage, or for the second, at its end.
  RowMixture::Draw at(uint64_t row) const;
  std::vector<uint64_t> counts_before(uint64_t row) const;
};

// The run from its origin, which is row 0 or the last change of recipe, as a chain of stages. A new one
// begins with each phase, and wherever a source leaves the mix or comes back to it. Immutable.
class Timeline {
 public:
  static constexpr uint64_t kEndless = uint64_t{1} << 62;

  Timeline(const MixOptions& mix, std::vector<SourceClock> clocks, uint64_t origin, uint64_t key);

  const std::vector<SourceClock>& clocks() const { return clocks_; }
  uint64_t origin() const { return origin_; }
  uint64_t end() const { return end_; }

  // The stage that holds the row. It is found sooner from an `earlier` one. Precondition: origin() <= row <
  // end().
  Stage stage_of(uint64_t row, const Stage* earlier = nullptr) const;
  // Each source's rows from the origin up to this one, which may be end().
  std::vector<uint64_t> counts_before(uint64_t row) const;
  // Where the shares of the rows before this one count from: the origin, or the start of a later phase.
  uint64_t shares_start(uint64_t row) const;
  // The row after the source's last, if it reaches its max_epochs.
  std::optional<uint64_t> capped_at(uint32_t source) const;

 private:
  // A stage's rows are `periods` times these quotas.
  struct Quotas {
    std::vector<uint64_t> rows;
    uint64_t periods = 1;
  };

  struct Start {
    uint64_t row = 0;
    std::vector<uint64_t> given;
  };

  void lay_out_phases();
  // With no end yet. Nothing if no source is left.
  std::optional<Stage> stage_from(const Start& start) const;
  Quotas next_quotas(const std::vector<uint64_t>& given) const;
  Quotas quotas_within_epoch(const std::vector<uint64_t>& given) const;
  std::vector<uint64_t> in_proportion(const std::vector<uint64_t>& needs, bool to_last) const;
  std::optional<uint64_t> whole_epochs_ahead(const std::vector<uint64_t>& given) const;
  double weight(size_t source) const;

  MixOptions mix_;
  std::vector<SourceClock> clocks_;
  uint64_t origin_;
  uint64_t key_;
  uint64_t end_ = kEndless;
  std::vector<Start> starts_;  // With phases: of each stage, and then the end of the run.
};

}  // namespace tokenloom
