#pragma once

#include <algorithm>
#include <numeric>
#include <span>

#include "json/spec.hpp"
#include "tokenloom/row.hpp"

namespace tokenloom {

// What the pad layout does to keep padding down. By default, nothing.
struct PadRule {
  uint64_t most = 0;      // Columns of a batch.
  uint64_t multiple = 0;  // If not 0, a batch is as wide as its longest row, rounded up to this.
  uint64_t group = 0;     // If not 0, each so many rows are of like length.

  static PadRule of(const Spec& spec, uint64_t most) {
    const Spec layout = *spec.option("layout");
    const uint64_t multiple =
        std::lcm(layout.limit("multiple_of").value_or(1), spec.limit("pad_documents_to").value_or(1));
    return {most, layout.text("width") == "longest" ? multiple : 0, layout.count("group_by_length")};
  }

  bool varies() const { return multiple > 0; }
  // Of a batch whose longest row has this many tokens.
  uint64_t width(uint64_t longest) const {
    return varies() ? std::min(most, (std::max<uint64_t>(longest, 1) + multiple - 1) / multiple * multiple)
                    : most;
  }

  struct Extent {
    uint64_t length = 0;  // The columns that a row's tokens take.
    uint64_t lines = 1;   // Of the batch: a pair has two.
  };
  // Of a row that its layout has finished.
  Extent extent(const Row& row) const {
    if (row.pieces.empty()) return {};
    const Document& document = row.pieces[0].document;
    return document.is_pair ? Extent{document.full_width(), 2} : Extent{most - row.padding, 1};
  }
  uint64_t longest(std::span<const Row> rows) const {
    uint64_t length = 0;
    for (const Row& row : rows) length = std::max(length, extent(row).length);
    return length;
  }
  // Row::padding is what the row has in the widest batch. This is what a narrower one spares it.
  uint64_t spared(const Extent& row, uint64_t longest) const { return (most - width(longest)) * row.lines; }
};

}  // namespace tokenloom
