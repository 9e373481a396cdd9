#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tokenloom {

// Says which source each row of a mix comes from, in time that grows with the logarithm of their number.
//
// The sources are the leaves of a Huffman tree. A node deals its rows to its two children: if the lighter has
// share p, the rows are taken in blocks of ceil(1 / p), and by the end of a block at row n it has had n * p
// of them, rounded up or down at random. Those that fall within a block take random places in it. So the
// lighter child is never more than about two rows from its share, and yet any single row is its own with
// chance exactly p, which keeps every rank's mix right whatever the number of ranks.
class RowMixture {
 public:
  struct Draw {
    uint32_t source = 0;
    uint64_t earlier = 0;  // Rows of that source before this one.
  };

  // Each period() rows hold exactly these many of each source. Precondition: their sum is from 1 to 2^62.
  RowMixture(std::span<const uint64_t> quotas, uint64_t key);

  uint64_t period() const { return nodes_.back().rows; }
  Draw at(uint64_t row) const;
  // The inverse. Precondition: the source has a quota.
  uint64_t row_of(Draw draw) const;
  std::vector<uint64_t> counts_before(uint64_t row) const;

 private:
  struct Node {
    uint64_t rows = 0;   // In a period.
    uint64_t block = 0;  // 0 for a leaf.
    uint32_t light = 0;  // For a leaf, its source.
    uint32_t heavy = 0;
  };
  struct Dealt {
    uint64_t light_before = 0;
    bool is_light = false;
  };

  Dealt deal(uint32_t node, uint64_t row, uint64_t cycle) const;

  std::vector<Node> nodes_;  // The root is last.
  size_t sources_;
  uint64_t key_;
};

}  // namespace tokenloom
