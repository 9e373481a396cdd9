#include <algorithm>
#include <numeric>

#include "batching/array_pool.hpp"
#include "batching/batcher.hpp"
#include "batching/corrupter.hpp"
#include "packing/pad_rule.hpp"
#include "simd/dispatch.hpp"
#include "tokenloom/buffer.hpp"

namespace tokenloom {
namespace {

struct ExampleStyle : Denoising {
  explicit ExampleStyle(const Spec& spec)
      : Denoising(spec),
        noise{sentinels, *spec.id("eos"), spec.option("objective")->flag("rotate")},
        seqio(spec.option("objective")->text("features") == "seqio"),
        pad_id(spec.id("pad").value_or(0)),
        ignore_index(spec.integer("ignore_index")),
        inputs_rule(PadRule::of(spec, inputs_len)),
        targets_rule(PadRule::of(spec, targets_len)),
        causal(causal_batcher(spec, inputs_len + targets_len)) {}

  NoiseOptions noise;
  bool seqio;
  TokenId pad_id;
  int64_t ignore_index;
  PadRule inputs_rule;
  PadRule targets_rule;
  std::shared_ptr<const Batcher> causal;  // For a decoder-only batch that is not seqio's.
};

// Corrupts the examples of one row after another.
class ExampleWriter {
 public:
  explicit ExampleWriter(const ExampleStyle& style) : style_(style), corrupter_(style.noise) {}

  void begin(const Row& row) {
    tokens_.resize(row.tokens() + Corrupter::kOverread);
    int64_t* out = tokens_.data();
    for (const Piece& piece : row.pieces) {
      piece.document.copy_tokens(piece.from, piece.length, out);
      out += piece.length;
    }
    next_ = tokens_.data();
  }

  NoisePlan plan(const Example& example) const {
    return style_.denoisers[example.denoiser].plan(example.length, example.key);
  }

  // Takes the row's examples in order.
  void write(const Example& example, int64_t* inputs, int64_t* targets) {
    corrupter_.write(style_.denoisers[example.denoiser], {next_, example.length}, example.key, inputs,
                     targets);
    next_ += example.length;
  }

 private:
  const ExampleStyle& style_;
  Corrupter corrupter_;
  Buffer<int64_t> tokens_;
  const int64_t* next_ = nullptr;
};

TOKENLOOM_INLINE inline void fill(int64_t* row, size_t begin, size_t end, int64_t value) {
  for (size_t i = begin; i < end; ++i) row[i] = value;
}

// As T5 in transformers takes them.
Batch encoder_decoder(std::span<const Row> rows, const ExampleStyle& style, const ArrayPool& pool) {
  Batch batch;
  ExampleWriter writer(style);
  uint64_t longest_targets = 0;
  for (const Row& row : style.targets_rule.varies() ? rows : rows.first(0)) {
    if (!row.examples.empty())
      longest_targets = std::max<uint64_t>(longest_targets, writer.plan(row.examples[0]).targets);
  }
  const size_t width = style.inputs_rule.width(style.inputs_rule.longest(rows));
  const size_t targets_width = style.targets_rule.width(longest_targets);
  int64_t* inputs = pool.add(batch, "input_ids", rows.size(), width);
  int64_t* attention = pool.add(batch, "attention_mask", rows.size(), width);
  int64_t* labels = pool.add(batch, "labels", rows.size(), targets_width);
  for (size_t index = 0; index < rows.size(); ++index) {
    if (index + 1 < rows.size()) prefetch_tokens(rows[index + 1]);
    const Row& row = rows[index];
    NoisePlan plan;
    if (!row.examples.empty()) {
      plan = writer.plan(row.examples[0]);
      writer.begin(row);
      writer.write(row.examples[0], inputs, labels);
    }
    simd::dispatch([&](auto /*cpu*/) TOKENLOOM_INLINE {
      fill(inputs, plan.inputs, width, style.pad_id);
      fill(attention, 0, plan.inputs, 1);
      fill(attention, plan.inputs, width, 0);
      fill(labels, plan.targets, targets_width, style.ignore_index);
    });
    inputs += width;
    attention += width;
    labels += targets_width;
  }
  return batch;
}

// Each example becomes a document whose loss is on its targets.
Batch decoder_only(std::span<const Row> rows, const ExampleStyle& style) {
  const size_t width = style.inputs_len + style.targets_len;
  Buffer<int64_t> written;
  Buffer<TokenId> ids;
  Buffer<uint8_t> loss;
  written.resize(width);
  ids.resize(rows.size() * width);
  loss.resize(rows.size() * width);
  ExampleWriter writer(style);
  std::vector<Row> joined(rows.size());
  size_t at = 0;
  for (size_t row = 0; row < rows.size(); ++row) {
    writer.begin(rows[row]);
    for (const Example& example : rows[row].examples) {
      const NoisePlan plan = writer.plan(example);
      writer.write(example, written.data(), written.data() + plan.inputs);
      Piece& piece = joined[row].pieces.emplace_back();
      piece.length = piece.document.id_count = plan.inputs + plan.targets;
      piece.document.ids = &ids[at];
      piece.document.loss = &loss[at];
      std::copy_n(written.data(), piece.length, &ids[at]);
      std::fill_n(std::fill_n(&loss[at], plan.inputs, 0), plan.targets, 1);
      at += piece.length;
    }
  }
  return style.causal->fill(joined);
}

// seqio's features, in which 0 is both the padding and the decoder's first input.
class SeqioFiller {
 public:
  SeqioFiller(size_t rows, const ExampleStyle& style, const ArrayPool& pool) : style_(style), writer_(style) {
    const auto add = [&](bool wanted, std::string_view name, const Side& side) {
      return wanted ? pool.add_zeros(batch_, name, rows, side.width) : nullptr;
    };
    const bool has_encoder = !style.decoder_only;
    encoder_.width = style.inputs_len;
    decoder_.width = style.targets_len + (has_encoder ? 0 : style.inputs_len);
    encoder_.tokens = add(has_encoder, "encoder_input_tokens", encoder_);
    decoder_.tokens = add(true, "decoder_target_tokens", decoder_);
    decoder_inputs_ = add(true, "decoder_input_tokens", decoder_);
    weights_ = add(true, "decoder_loss_weights", decoder_);
    causal_attention_ = add(!has_encoder, "decoder_causal_attention", decoder_);
    encoder_.segments = add(style.packed && has_encoder, "encoder_segment_ids", encoder_);
    decoder_.segments = add(style.packed, "decoder_segment_ids", decoder_);
    encoder_.positions = add(style.packed && has_encoder, "encoder_positions", encoder_);
    decoder_.positions = add(style.packed, "decoder_positions", decoder_);
  }

  void add(size_t index, const Row& row) {
    encoder_.at = index * encoder_.width;
    decoder_.at = index * decoder_.width;
    const size_t row_end = decoder_.at + decoder_.width;
    writer_.begin(row);
    int64_t segment = 0;
    for (const Example& example : row.examples) {
      const NoisePlan plan = writer_.plan(example);
      const size_t begin = decoder_.at;
      const size_t targets = begin + (style_.decoder_only ? plan.inputs : 0);
      const size_t end = targets + plan.targets;
      int64_t* inputs = style_.decoder_only ? decoder_.tokens + begin : encoder_.tokens + encoder_.at;
      writer_.write(example, inputs, decoder_.tokens + targets);
      std::fill(weights_ + targets, weights_ + end, 1);
      if (causal_attention_) std::fill_n(causal_attention_ + begin, plan.inputs + 1, 1);
      // An unpacked row is shifted as a whole, so its EOS is an input too if there is room.
      const size_t shifted_end = style_.packed || end == row_end ? end - 1 : end;
      std::copy(decoder_.tokens + begin, decoder_.tokens + shifted_end, decoder_inputs_ + begin + 1);
      encoder_.add_segment(++segment, plan.inputs);
      decoder_.add_segment(segment, end - begin);
    }
  }

  Batch finish() && { return std::move(batch_); }

 private:
  struct Side {
    void add_segment(int64_t segment, size_t length) {
      if (segments) {
        std::fill_n(segments + at, length, segment);
        std::iota(positions + at, positions + at + length, int64_t{0});
      }
      at += length;
    }

    size_t width = 0;
    size_t at = 0;
    int64_t* tokens = nullptr;
    int64_t* segments = nullptr;
    int64_t* positions = nullptr;
  };

  const ExampleStyle& style_;
  ExampleWriter writer_;
  Batch batch_;
  Side encoder_;
  Side decoder_;
  int64_t* decoder_inputs_ = nullptr;
  int64_t* weights_ = nullptr;
  int64_t* causal_attention_ = nullptr;
};

class ExampleBatcher final : public Batcher {
 public:
  explicit ExampleBatcher(const Spec& spec) : style_(spec) {}

  Batch fill(std::span<const Row> rows) const override {
    if (!style_.seqio)
      return style_.decoder_only ? decoder_only(rows, style_) : encoder_decoder(rows, style_, pool_);
    SeqioFiller filler(rows.size(), style_, pool_);
    for (size_t row = 0; row < rows.size(); ++row) filler.add(row, rows[row]);
    return std::move(filler).finish();
  }

 private:
  const ExampleStyle style_;
  ArrayPool pool_;
};

}  // namespace

std::shared_ptr<const Batcher> example_batcher(const Spec& spec) {
  return std::make_shared<ExampleBatcher>(spec);
}

}  // namespace tokenloom
