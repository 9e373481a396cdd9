#include <algorithm>
#include <string>

#include "packing/packers.hpp"

namespace tokenloom {
namespace {

// Larger groups pad less, and cost more memory and more time on a resume.
uint64_t best_fit_group_rows(const Spec& spec, uint64_t width) {
  constexpr uint64_t kRows = 256;
  constexpr uint64_t kMostTokens = 1 << 24;
  const std::optional<Spec> order = spec.option("order");
  return !order || order->count("version") == 1 ? kRows : std::clamp<uint64_t>(kMostTokens / width, 4, kRows);
}

Fit::Overflow overflow_of(const Spec& layout) {
  const std::string kind = layout.text("kind");
  const std::string overflow = layout.text("overflow");
  if (kind == "crop" || overflow == "crop") return Fit::Overflow::kCrop;
  if (kind == "concat" && overflow.empty()) return Fit::Overflow::kKeep;
  if (overflow == "split") return Fit::Overflow::kKeep;
  if (overflow == "truncate" || (kind == "pad" && overflow.empty())) return Fit::Overflow::kTruncate;
  return Fit::Overflow::kDrop;
}

class Finished final : public Packer {
 public:
  Finished(std::unique_ptr<Packer> packer, const Layout& layout)
      : packer_(std::move(packer)), layout_(layout) {}

  bool next(Row& row) override {
    if (!packer_->next(row)) return false;
    layout_.finish(row, 0);
    return true;
  }
  PackerPosition position() const override { return packer_->position(); }

 private:
  std::unique_ptr<Packer> packer_;
  const Layout& layout_;
};

class DocumentLayout final : public Layout {
 public:
  DocumentLayout(const Spec& spec, const Spec& layout)
      : kind_(layout.text("kind")),
        pad_rule_(PadRule::of(spec, spec.count("seq_len"))),
        inputs_(spec.count("seq_len") - spec.has("row_bos")),
        width_(inputs_ + spec.flag("next_token_targets")),
        fit_{spec.has("preference") ? Fit::Overflow::kDrop : overflow_of(layout), width_,
             spec.flags("split_sources"), spec.count("seq_len"), spec.count("targets_len")},
        segments_(SegmentRule::of(spec)) {
    if (spec.count("seq_len") == 0 || width_ == 0) throw RecipeError("seq_len leaves no room for a token");
    const uint64_t widest = spec.flag("next_token_targets") ? spec.count("seq_len") : width_;
    stride_ = layout.limit("stride").value_or(widest);
    if (stride_ > widest) {
      throw RecipeError("a stride of " + std::to_string(stride_) +
                        " would skip tokens between rows; use at most " + std::to_string(widest));
    }
    group_rows_ = best_fit_group_rows(spec, width_);
  }

  const Fit& fit() const override { return fit_; }
  PadRule pad_rule() const override { return pad_rule_; }
  RowShape shape() const override {
    if (kind_ == "concat") return {RowShape::Kind::kConcat, width_, stride_, segments_};
    return {kind_ == "best_fit" ? RowShape::Kind::kBestFit : RowShape::Kind::kSingle, width_, width_,
            segments_};
  }

  void finish(Row& row, uint64_t /*key*/) const override {
    const uint64_t places = !row.pieces.empty() && row.pieces[0].document.is_pair ? 2 * inputs_ : inputs_;
    if (kind_ != "records") row.padding = places - std::min(places, row.tokens() - overhang(row));
    if (fit_.targets_limit > 0 && !row.pieces.empty())
      row.padding = inputs_ - std::min<uint64_t>(inputs_, row.pieces[0].document.annotation.second);
  }

  std::unique_ptr<Packer> open(DocumentQueue& queue, const PackerPosition& from) const override {
    return std::make_unique<Finished>(open_bare(queue, from), *this);
  }

 private:
  uint64_t lead() const { return fit_.seq_len - inputs_; }

  // 1 if padding between its documents puts the row's last token in the place that is only a target.
  uint64_t overhang(const Row& row) const {
    if (segments_.multiple == 1) return 0;
    uint64_t end = lead();
    for (const Piece& piece : row.pieces) end = (end == lead() ? end : segments_.padded(end)) + piece.length;
    return end > fit_.seq_len ? 1 : 0;
  }

  std::unique_ptr<Packer> open_bare(DocumentQueue& queue, const PackerPosition& from) const {
    if (shape().kind == RowShape::Kind::kSingle) return open_single(queue);
    if (kind_ == "best_fit") return open_best_fit(queue, from, width_, group_rows_, segments_);
    if (segments_.is_set()) return open_segmented_concat(queue, from, shape(), fit_.seq_len, lead());
    return open_concat(queue, from, width_, stride_);
  }

  const std::string kind_;
  const PadRule pad_rule_;
  const uint64_t inputs_;  // Tokens of documents among a row's inputs.
  const uint64_t width_;   // The same, with the one that is only a target.
  const Fit fit_;
  const SegmentRule segments_;
  uint64_t stride_ = 0;
  uint64_t group_rows_ = 0;
};

}  // namespace

std::shared_ptr<const Layout> document_layout(const Spec& spec) {
  return std::make_shared<DocumentLayout>(spec, *spec.option("layout"));
}

}  // namespace tokenloom
