#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "order/mixture/length_order.hpp"

namespace tokenloom {

// For group_by_length: cuts each pass of a source into pools of rows, and arranges a pool when one of its
// rows is asked for. For one thread at a time.
class LengthPools {
 public:
  // The length of a pass's row, as it would be numbered without grouping.
  using Measure = std::function<uint64_t(uint64_t pass, uint64_t row)>;

  LengthPools(const LengthOrder& order, uint64_t rows, Measure measure)
      : order_(order),
        rows_(rows),
        size_(1 + rows / std::max<uint64_t>(1, rows / order.usual_rows())),
        measure_(std::move(measure)) {}

  // Which row goes to this place of the pass, and the reverse.
  uint64_t row_at(uint64_t pass, uint64_t place) {
    arrange(pass, place);
    return first_ + arranged_[place - first_];
  }
  uint64_t place_of(uint64_t pass, uint64_t row) {
    arrange(pass, row);
    return first_ + static_cast<uint64_t>(std::ranges::find(arranged_, row - first_) - arranged_.begin());
  }

 private:
  void arrange(uint64_t pass, uint64_t row) {
    const uint64_t first = row / size_ * size_;
    if (!arranged_.empty() && pass == pass_ && first == first_) return;
    std::vector<uint64_t> lengths(std::min(size_, rows_ - first));
    for (size_t i = 0; i < lengths.size(); ++i) lengths[i] = measure_(pass, first + i);
    arranged_ = order_.arrange(lengths, pass * rows_ + first);
    pass_ = pass;
    first_ = first;
  }

  const LengthOrder order_;
  const uint64_t rows_;  // Of a pass.
  const uint64_t size_;  // Of a pool.
  const Measure measure_;
  uint64_t pass_ = 0;
  uint64_t first_ = 0;
  std::vector<uint32_t> arranged_;
};

}  // namespace tokenloom
