#pragma once

#include <memory>

#include "packing/layout.hpp"

// The packers that leave tokens as they are. `width` is how many tokens of documents a row takes.
namespace tokenloom {

// Documents joined and cut. Row i starts at token i * stride; precondition: 0 < stride <= width.
std::unique_ptr<Packer> open_concat(DocumentQueue& queue, const PackerPosition& from, uint64_t width,
                                    uint64_t stride);

// The same, but a row ends early once it has the most documents, and leaves room for each one's padding.
// `lead` places come before its first token. Precondition: stride >= width - 1.
std::unique_ptr<Packer> open_segmented_concat(DocumentQueue& queue, const PackerPosition& from,
                                              const RowShape& shape, uint64_t seq_len, uint64_t lead);

// One document a row, as the layout's Fit left it.
std::unique_ptr<Packer> open_single(DocumentQueue& queue);

// A stretch of a document that goes into one row.
struct Part {
  uint64_t document;
  uint64_t from;
  uint64_t length;
};

using Bin = std::vector<Part>;

// Best fit decreasing: each part, longest first, goes to the fullest row that still has room for it.
// Where `rule` leaves rows short, it tries spreading the parts evenly too, and keeps what takes fewer rows.
std::vector<Bin> pack_best_fit(std::vector<Part> parts, uint64_t width, const SegmentRule& rule = {});

// Whole documents packed with little padding, in groups of about `group_rows` rows. One that is wider than a
// row is split.
std::unique_ptr<Packer> open_best_fit(DocumentQueue& queue, const PackerPosition& from, uint64_t width,
                                      uint64_t group_rows, const SegmentRule& rule = {});

}  // namespace tokenloom
