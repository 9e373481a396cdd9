#pragma once

#include <memory>

#include "rows/row_format.hpp"

// The layouts that leave tokens as they are. `width` is how many tokens of documents a row takes.
namespace tokenloom {

// Documents joined and cut. Row i starts at token i * stride; precondition: 0 < stride <= width.
std::unique_ptr<Layout> open_concat(Mixer& mixer, const LayoutPosition& from, uint64_t width,
                                    uint64_t stride);

// One document a row, as the mixer's Fit left it.
std::unique_ptr<Layout> open_single(Mixer& mixer);

// Whole documents packed with little padding. One that is wider than a row is split.
std::unique_ptr<Layout> open_best_fit(Mixer& mixer, const LayoutPosition& from, uint64_t width);

}  // namespace tokenloom
