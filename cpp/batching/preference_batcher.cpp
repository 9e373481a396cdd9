#include "batching/preference_batcher.hpp"

#include <array>
#include <functional>

#include "batching/array_pool.hpp"
#include "batching/row_labels.hpp"
#include "packing/pad_rule.hpp"

namespace tokenloom {
namespace {

// Tokens [from, from + length) of a document.
struct RowPart {
  const Document* document = nullptr;
  uint64_t from = 0;
  uint64_t length = 0;
};

// One line of a batch's arrays: a stretch, and perhaps one of another document after it. Filler has neither.
using Line = std::array<RowPart, 2>;

// A document's two parts: the sides of a pair, or a prompt and its answer.
Line parts_of(const Row& row) {
  if (row.pieces.empty()) return {};
  const Document& document = row.pieces[0].document;
  const uint64_t second = std::min<uint64_t>(document.annotation.second, document.id_count);
  return {RowPart{&document, 0, second}, RowPart{&document, second, document.id_count - second}};
}

std::vector<Line> pair_lines(std::span<const Row> rows) {
  std::vector<Line> lines(2 * rows.size());
  for (size_t row = 0; row < rows.size(); ++row) {
    const auto [chosen, rejected] = parts_of(rows[row]);
    lines[row][0] = chosen;
    lines[rows.size() + row][0] = rejected;
  }
  return lines;
}

std::vector<Line> answer_lines(std::span<const Row> rows) {
  std::vector<Line> lines(rows.size());
  std::ranges::transform(rows, lines.begin(), parts_of);
  return lines;
}

// Gives each prompt the answer of the line before it, and the first that of the last.
void mismatch_answers(std::span<Line> lines) {
  RowPart* first = nullptr;
  for (Line& line : lines) {
    if (line[1].document == nullptr) continue;
    if (first == nullptr) first = &line[1];
    std::swap(*first, line[1]);
  }
}

class PreferenceBatcher final : public Batcher {
 public:
  explicit PreferenceBatcher(const Spec& spec)
      : rule_(PadRule::of(spec, spec.count("seq_len"))),
        pad_id_(spec.id("pad").value_or(0)),
        pads_left_(spec.option("layout")->text("side") == "left"),
        is_paired_(spec.option("preference")->flag("paired")),
        has_margins_(spec.option("preference")->flag("margins")),
        has_document_ids_(spec.flag("document_ids")),
        source_ids_(spec.flag("source_ids") ? spec.ids("source_numbers") : std::vector<TokenId>()) {}

  Batch fill(std::span<const Row> rows) const override {
    constexpr Names kNames = {"input_ids", "attention_mask", "completion_mask"};
    Batch batch;
    for (const Row& row : rows) prefetch_tokens(row, 256);
    std::vector<Line> lines = is_paired_ ? pair_lines(rows) : answer_lines(rows);
    add_arrays(lines, kNames, batch);
    if (!source_ids_.empty())
      describe_tokens(batch, "source_ids", lines, -1,
                      [this](const Document& document) { return source_ids_[document.source]; });
    if (has_document_ids_)
      describe_tokens(batch, "document_ids", lines, 0,
                      [](const Document& document) { return static_cast<int64_t>(document.identity()); });
    if (has_margins_) add_row_labels(batch, "margin", rows, 0.0F);
    if (is_paired_) return batch;
    mismatch_answers(lines);
    add_arrays(lines, {"KL_input_ids", "KL_attention_mask", "KL_completion_mask"}, batch);
    add_row_labels(batch, "label", rows, false);
    return batch;
  }

 private:
  using Names = std::array<std::string_view, 3>;

  // Only a prompt with another's answer can be longer than a row, and is cut.
  uint64_t length_of(const Line& line) const { return std::min(rule_.most, line[0].length + line[1].length); }

  void add_arrays(std::span<const Line> lines, const Names& names, Batch& batch) const {
    uint64_t longest = 0;
    for (const Line& line : lines) longest = std::max(longest, length_of(line));
    const uint64_t width = rule_.width(longest);
    int64_t* ids = pool_.add(batch, names[0], lines.size(), width);
    int64_t* attention = pool_.add_zeros(batch, names[1], lines.size(), width);
    int64_t* completion = pool_.add_zeros(batch, names[2], lines.size(), width);
    std::fill_n(ids, lines.size() * width, pad_id_);
    for (size_t number = 0; number < lines.size(); ++number) {
      uint64_t left = length_of(lines[number]);
      size_t at = number * width + (pads_left_ ? width - left : 0);
      std::fill_n(attention + at, left, 1);
      std::fill_n(completion + at, left, 1);
      for (const auto& [document, from, length] : lines[number]) {
        const uint64_t count = std::min(left, length);
        if (count == 0) continue;
        document->copy_tokens(from, count, ids + at);
        document->fill_unlearned(from, count, completion + at, 0);
        at += count;
        left -= count;
      }
    }
  }

  // Adds an array with `value_of(document)` at each token of the batch's first array, and `on_padding`
  // elsewhere.
  void describe_tokens(Batch& batch, std::string_view name, std::span<const Line> lines, int64_t on_padding,
                       const std::function<int64_t(const Document&)>& value_of) const {
    const size_t width = batch.arrays[0].shape[1];
    int64_t* out = pool_.add(batch, name, lines.size(), width);
    for (const Line& line : lines) {
      const uint64_t length = length_of(line);
      std::fill_n(out, width, on_padding);
      if (length > 0)
        std::fill_n(out + (pads_left_ ? width - length : 0), length, value_of(*line[0].document));
      out += width;
    }
  }

  const PadRule rule_;
  const TokenId pad_id_;
  const bool pads_left_;
  const bool is_paired_;
  const bool has_margins_;
  const bool has_document_ids_;
  const std::vector<TokenId> source_ids_;  // If not empty, the batch has `source_ids`, with these values.
  ArrayPool pool_;
};

}  // namespace

std::shared_ptr<const Batcher> preference_batcher(const Spec& spec) {
  return std::make_shared<PreferenceBatcher>(spec);
}

}  // namespace tokenloom
