#include <algorithm>
#include <numeric>

#include "batching/array_pool.hpp"
#include "batching/batcher.hpp"
#include "packing/pad_rule.hpp"
#include "packing/segments.hpp"

namespace tokenloom {
namespace {

constexpr int64_t kNoSource = -1;

struct Style {
  Style(const Spec& spec, const Spec& layout, uint64_t width)
      : width(width),
        pad_rule(PadRule::of(spec, width)),
        packed(layout.text("kind") == "concat" || layout.text("kind") == "best_fit"),
        pad_left(layout.text("side") == "left"),
        row_bos(spec.id("row_bos")),
        pad_id(spec.id("pad").value_or(0)),
        ignore_index(spec.integer("ignore_index")),
        next_token_targets(spec.flag("next_token_targets")),
        boundaries(spec.flag("boundaries")),
        segments(SegmentRule::of(spec)),
        document_ids(spec.flag("document_ids")),
        seqio(spec.option("objective")->text("features") == "seqio"),
        source_ids(spec.flag("source_ids") ? spec.ids("source_numbers") : std::vector<TokenId>()) {}

  uint64_t width;
  PadRule pad_rule;
  bool packed;
  bool pad_left;
  std::optional<TokenId> row_bos;
  TokenId pad_id;
  int64_t ignore_index;
  bool next_token_targets;
  bool boundaries;
  SegmentRule segments;
  bool document_ids;
  bool seqio;
  std::vector<uint32_t> source_ids;  // If not empty, the batch has `source_ids`, with these values.
};

// A row is a strip of tokens: its BOS, its pieces and its padding. Inputs are the strip's first seq_len
// places. Labels are the same places; next-token targets are those one to the right, in a strip one wider.
class Filler {
 public:
  Filler(size_t rows, size_t columns, const Style& style, const ArrayPool& pool)
      : style_(style), columns_(columns), shift_(style.next_token_targets ? 1 : 0) {
    const auto add = [&](std::string_view name) { return pool.add(batch_, name, rows, columns_); };
    inputs_ = add("input_ids");
    if (!style.boundaries) attention_ = add("attention_mask");
    labels_ = add(style.next_token_targets ? "targets" : "labels");
    if (style.boundaries) {
      positions_ = add("position_ids");
      segments_ = add("segment_ids");
    }
    if (!style.source_ids.empty()) sources_ = add("source_ids");
    if (style.document_ids) documents_ = add("document_ids");
  }

  void add(const Row& row) {
    const size_t bos = style_.row_bos && !row.pieces.empty() ? 1 : 0;
    const size_t tokens = bos + row.tokens();
    const size_t start = style_.pad_left ? columns_ + shift_ - tokens : 0;
    pad(0, std::min(start, columns_));
    ignore(0, start);
    if (bos) {
      inputs_[base_ + start] = *style_.row_bos;
      ignore(start, start + 1);
    }
    size_t at = start + bos;
    int64_t segment = 0;
    for (const Piece& piece : row.pieces) {
      copy(piece, at);
      // The row's BOS belongs to the first segment.
      const size_t begin = segment == 0 ? start : at;
      at += piece.length;
      // Nothing may be predicted from another document, or from padding.
      if (style_.boundaries || (begin == start && start > 0)) ignore(begin, begin + 1);
      describe(begin, std::min(at, columns_), ++segment, &piece.document);
      if (style_.segments.multiple > 1 && at < columns_) at = lengthen_segment(begin, at);
    }
    pad(std::min(at, columns_), columns_);
    ignore(at, columns_ + shift_);
    base_ += columns_;
  }

  Batch finish() && {
    if (!style_.boundaries) return std::move(batch_);
    if (style_.segments.has_most()) {
      // A compiler sees the same shape and numbers in every batch. Each row may have a segment of padding.
      segment_ends_.resize(base_ / columns_ * (style_.segments.most + 1) + 1, static_cast<int32_t>(base_));
      longest_segment_ = static_cast<int64_t>(columns_);
    }
    for (const std::string_view name : {"cu_seq_lens_q", "cu_seq_lens_k"}) {
      const auto copy = std::make_shared<std::vector<int32_t>>(segment_ends_);
      batch_.arrays.push_back({name, {copy, copy->data()}, sizeof(int32_t), {copy->size()}});
    }
    batch_.numbers = {{"max_length_q", longest_segment_}, {"max_length_k", longest_segment_}};
    batch_.flags = {{"use_cache", false}};
    return std::move(batch_);
  }

 private:
  void copy(const Piece& piece, size_t at) {
    const Document& document = piece.document;
    const size_t as_inputs = std::min<size_t>(piece.length, columns_ - at);
    document.copy_tokens(piece.from, as_inputs, inputs_ + base_ + at);
    const size_t unpredicted = at < shift_ ? 1 : 0;
    const uint64_t from = piece.from + unpredicted;
    const size_t count = piece.length - unpredicted;
    int64_t* labels = labels_ + base_ + (at + unpredicted - shift_);
    document.copy_tokens(from, count, labels);
    document.fill_unlearned(from, count, labels, style_.ignore_index);
  }

  // Takes the loss off places [begin, end) of the strip.
  void ignore(size_t begin, size_t end) {
    begin = std::max(begin, shift_);
    if (begin < end) std::fill_n(labels_ + base_ + (begin - shift_), end - begin, style_.ignore_index);
  }

  void pad(size_t begin, size_t end) {
    std::fill_n(inputs_ + base_ + begin, end - begin, style_.pad_id);
    describe(begin, end, 0, nullptr);
  }

  // Pads the last segment, inputs [begin, end), up to its multiple. Returns its new end.
  size_t lengthen_segment(size_t begin, size_t end) {
    const size_t padded = style_.segments.padded(end);
    if (padded == end) return end;
    segment_ends_.pop_back();
    pad(end, padded);
    ignore(end, padded);
    std::iota(positions_ + base_ + begin, positions_ + base_ + padded, int64_t{0});
    longest_segment_ = std::max(longest_segment_, static_cast<int64_t>(padded - begin));
    return padded;
  }

  // Fills what is said of inputs [begin, end): one segment, or padding if `segment` is 0, with no document.
  void describe(size_t begin, size_t end, int64_t segment, const Document* document) {
    if (begin >= end) return;
    const size_t first = base_ + begin;
    const size_t count = end - begin;
    if (attention_) std::fill_n(attention_ + first, count, segment > 0 ? 1 : 0);
    if (sources_)
      std::fill_n(sources_ + first, count, document ? style_.source_ids[document->source] : kNoSource);
    if (documents_)
      std::fill_n(documents_ + first, count, document ? static_cast<int64_t>(document->identity()) : 0);
    if (!style_.boundaries) return;
    std::fill_n(segments_ + first, count, segment);
    std::iota(positions_ + first, positions_ + first + count, int64_t{0});
    segment_ends_.push_back(static_cast<int32_t>(first + count));
    longest_segment_ = std::max(longest_segment_, static_cast<int64_t>(count));
  }

  const Style& style_;
  const size_t columns_;
  const size_t shift_;
  Batch batch_;
  size_t base_ = 0;  // Where the current row starts in each array.
  int64_t* inputs_ = nullptr;
  int64_t* attention_ = nullptr;
  int64_t* labels_ = nullptr;
  int64_t* positions_ = nullptr;
  int64_t* segments_ = nullptr;
  int64_t* sources_ = nullptr;
  int64_t* documents_ = nullptr;
  std::vector<int32_t> segment_ends_ = {0};
  int64_t longest_segment_ = 0;
};

// Every token is a target, and the input before a segment's first is 0. So is padding.
Batch fill_seqio(std::span<const Row> rows, const Style& style, const ArrayPool& pool) {
  Batch batch;
  const size_t width = style.width;
  const bool packed = style.packed;
  int64_t* targets = pool.add_zeros(batch, "decoder_target_tokens", rows.size(), width);
  int64_t* inputs = pool.add_zeros(batch, "decoder_input_tokens", rows.size(), width);
  int64_t* weights = pool.add_zeros(batch, "decoder_loss_weights", rows.size(), width);
  int64_t* segments = packed ? pool.add_zeros(batch, "decoder_segment_ids", rows.size(), width) : nullptr;
  int64_t* positions = packed ? pool.add_zeros(batch, "decoder_positions", rows.size(), width) : nullptr;
  for (size_t row = 0; row < rows.size(); ++row) {
    size_t at = row * width;
    int64_t segment = 0;
    for (const Piece& piece : rows[row].pieces) {
      piece.document.copy_tokens(piece.from, piece.length, targets + at);
      std::fill_n(weights + at, piece.length, 1);
      piece.document.fill_unlearned(piece.from, piece.length, weights + at, 0);
      // An unpacked row is shifted as a whole, so its EOS is an input too if there is room.
      const size_t shifted = packed ? piece.length : std::min<size_t>(piece.length + 1, width);
      std::copy_n(targets + at, shifted - 1, inputs + at + 1);
      if (packed) {
        std::fill_n(segments + at, piece.length, ++segment);
        std::iota(positions + at, positions + at + piece.length, int64_t{0});
      }
      at += piece.length;
    }
  }
  return batch;
}

class CausalBatcher final : public Batcher {
 public:
  explicit CausalBatcher(Style style) : style_(std::move(style)) {}

  Batch fill(std::span<const Row> rows) const override {
    if (style_.seqio) return fill_seqio(rows, style_, pool_);
    Filler filler(rows.size(), width_of(rows), style_, pool_);
    for (size_t row = 0; row < rows.size(); ++row) {
      // The CPU follows on by itself from a piece's first tokens.
      if (row + 1 < rows.size()) prefetch_tokens(rows[row + 1], 256);
      filler.add(rows[row]);
    }
    return std::move(filler).finish();
  }

 private:
  size_t width_of(std::span<const Row> rows) const {
    if (!style_.pad_rule.varies()) return style_.width;
    uint64_t longest = 1;
    for (const Row& row : rows) longest = std::max(longest, row.tokens());
    // Padded on the left, every row's last token is only a target.
    return style_.pad_rule.width(longest - (style_.pad_left && style_.next_token_targets ? 1 : 0));
  }

  const Style style_;
  ArrayPool pool_;
};

}  // namespace

std::shared_ptr<const Batcher> causal_batcher(const Spec& spec, uint64_t width) {
  return std::make_shared<CausalBatcher>(Style(spec, *spec.option("layout"), width));
}

}  // namespace tokenloom
