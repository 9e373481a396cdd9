#include "rows/causal_rows.hpp"

#include <algorithm>
#include <string>

#include "rows/causal_collator.hpp"
#include "rows/layouts.hpp"

namespace tokenloom {
namespace {

using Arrangement = CausalOptions::Arrangement;

// Adds to each row how much of the model's input is padding.
class Padded final : public Layout {
 public:
  Padded(std::unique_ptr<Layout> layout, uint64_t inputs) : layout_(std::move(layout)), inputs_(inputs) {}

  bool next(Row& row) override {
    if (!layout_->next(row)) return false;
    row.padding = inputs_ - std::min(inputs_, row.tokens());
    return true;
  }
  LayoutPosition position() const override { return layout_->position(); }

 private:
  std::unique_ptr<Layout> layout_;
  uint64_t inputs_;
};

class CausalRows final : public RowFormat {
 public:
  explicit CausalRows(CausalOptions options)
      : options_(std::move(options)),
        inputs_(options_.seq_len - options_.row_bos.has_value()),
        width_(inputs_ + options_.next_token_targets) {
    if (options_.seq_len == 0 || width_ == 0) throw RecipeError("seq_len leaves no room for a token");
    const uint64_t widest = options_.next_token_targets ? options_.seq_len : width_;
    if (options_.stride == 0) options_.stride = widest;
    if (options_.stride > widest) {
      throw RecipeError("a stride of " + std::to_string(options_.stride) +
                        " would skip tokens between rows; use at most " + std::to_string(widest));
    }
    if (options_.arrangement == Arrangement::kSingle && options_.overflow == Fit::Overflow::kKeep) {
      throw RecipeError("one document a row needs a rule for documents that are too long");
    }
  }

  Fit fit() const override { return {options_.overflow, width_, options_.split_sources}; }

  std::unique_ptr<Layout> open(Mixer& mixer, const LayoutPosition& from) const override {
    return std::make_unique<Padded>(arrange(mixer, from), inputs_);
  }

  Batch collate(std::span<const Row> rows) const override { return collate_causal(rows, options_, pool_); }

 private:
  std::unique_ptr<Layout> arrange(Mixer& mixer, const LayoutPosition& from) const {
    if (options_.arrangement == Arrangement::kSingle) return open_single(mixer);
    if (options_.arrangement == Arrangement::kBestFit) return open_best_fit(mixer, from, width_);
    return open_concat(mixer, from, width_, options_.stride);
  }

  CausalOptions options_;
  const uint64_t inputs_;  // Tokens of documents among a row's inputs.
  const uint64_t width_;   // The same, with the one that is only a target.
  ArrayPool pool_;
};

}  // namespace

std::shared_ptr<const RowFormat> causal_rows(CausalOptions options) {
  return std::make_shared<CausalRows>(std::move(options));
}

}  // namespace tokenloom
