#include <algorithm>
#include <numeric>

#include "rows/causal_collator.hpp"
#include "rows/denoising_rows.hpp"
#include "simd/dispatch.hpp"
#include "tokenloom/buffer.hpp"

namespace tokenloom {
namespace {

// A store's tokens come from main memory, which takes about as long as corrupting a row does.
void prefetch(const Row& row) {
  for (const Piece& piece : row.pieces) piece.document.prefetch_tokens(piece.from, piece.length);
}

// Corrupts the examples of one row after another.
class ExampleWriter {
 public:
  explicit ExampleWriter(const DenoisingOptions& options) : options_(options), corrupter_(options.noise) {}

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
    return options_.denoisers[example.denoiser].plan(example.length, example.key);
  }

  // Takes the row's examples in order.
  void write(const Example& example, int64_t* inputs, int64_t* targets) {
    corrupter_.write(options_.denoisers[example.denoiser], {next_, example.length}, example.key, inputs,
                     targets);
    next_ += example.length;
  }

 private:
  const DenoisingOptions& options_;
  Corrupter corrupter_;
  Buffer<int64_t> tokens_;
  const int64_t* next_ = nullptr;
};

TOKENLOOM_INLINE inline void fill(int64_t* row, size_t begin, size_t end, int64_t value) {
  for (size_t i = begin; i < end; ++i) row[i] = value;
}

// As T5 in transformers takes them.
Batch encoder_decoder(std::span<const Row> rows, const DenoisingOptions& options, const ArrayPool& pool) {
  Batch batch;
  const size_t width = options.inputs_len;
  int64_t* inputs = pool.add(batch, "input_ids", rows.size(), width);
  int64_t* attention = pool.add(batch, "attention_mask", rows.size(), width);
  int64_t* labels = pool.add(batch, "labels", rows.size(), options.targets_len);
  ExampleWriter writer(options);
  for (size_t index = 0; index < rows.size(); ++index) {
    if (index + 1 < rows.size()) prefetch(rows[index + 1]);
    const Row& row = rows[index];
    NoisePlan plan;
    if (!row.examples.empty()) {
      plan = writer.plan(row.examples[0]);
      writer.begin(row);
      writer.write(row.examples[0], inputs, labels);
    }
    simd::dispatch([&](auto /*cpu*/) TOKENLOOM_INLINE {
      fill(inputs, plan.inputs, width, options.causal.pad_id);
      fill(attention, 0, plan.inputs, 1);
      fill(attention, plan.inputs, width, 0);
      fill(labels, plan.targets, options.targets_len, options.causal.ignore_index);
    });
    inputs += width;
    attention += width;
    labels += options.targets_len;
  }
  return batch;
}

// Each example becomes a document whose loss is on its targets.
Batch decoder_only(std::span<const Row> rows, const DenoisingOptions& options, const ArrayPool& pool) {
  const size_t width = options.causal.seq_len;
  Buffer<int64_t> written;
  Buffer<TokenId> ids;
  Buffer<uint8_t> loss;
  written.resize(width);
  ids.resize(rows.size() * width);
  loss.resize(rows.size() * width);
  ExampleWriter writer(options);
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
  return collate_causal(joined, options.causal, pool);
}

// seqio's features, in which 0 is both the padding and the decoder's first input.
class SeqioCollator {
 public:
  SeqioCollator(size_t rows, const DenoisingOptions& options, const ArrayPool& pool)
      : options_(options), writer_(options) {
    const auto add = [&](bool wanted, std::string_view name, const Side& side) {
      return wanted ? pool.add_zeros(batch_, name, rows, side.width) : nullptr;
    };
    const bool has_encoder = !options.decoder_only;
    encoder_.width = options.inputs_len;
    decoder_.width = options.targets_len + (has_encoder ? 0 : options.inputs_len);
    encoder_.tokens = add(has_encoder, "encoder_input_tokens", encoder_);
    decoder_.tokens = add(true, "decoder_target_tokens", decoder_);
    decoder_inputs_ = add(true, "decoder_input_tokens", decoder_);
    weights_ = add(true, "decoder_loss_weights", decoder_);
    causal_attention_ = add(!has_encoder, "decoder_causal_attention", decoder_);
    encoder_.segments = add(options.packed && has_encoder, "encoder_segment_ids", encoder_);
    decoder_.segments = add(options.packed, "decoder_segment_ids", decoder_);
    encoder_.positions = add(options.packed && has_encoder, "encoder_positions", encoder_);
    decoder_.positions = add(options.packed, "decoder_positions", decoder_);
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
      const size_t targets = begin + (options_.decoder_only ? plan.inputs : 0);
      const size_t end = targets + plan.targets;
      int64_t* inputs = options_.decoder_only ? decoder_.tokens + begin : encoder_.tokens + encoder_.at;
      writer_.write(example, inputs, decoder_.tokens + targets);
      std::fill(weights_ + targets, weights_ + end, 1);
      if (causal_attention_) std::fill_n(causal_attention_ + begin, plan.inputs + 1, 1);
      // An unpacked row is shifted as a whole, so its EOS is an input too if there is room.
      const size_t shifted_end = options_.packed || end == row_end ? end - 1 : end;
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

  const DenoisingOptions& options_;
  ExampleWriter writer_;
  Batch batch_;
  Side encoder_;
  Side decoder_;
  int64_t* decoder_inputs_ = nullptr;
  int64_t* weights_ = nullptr;
  int64_t* causal_attention_ = nullptr;
};

}  // namespace

Batch collate_examples(std::span<const Row> rows, const DenoisingOptions& options, const ArrayPool& pool) {
  if (!options.seqio) {
    return options.decoder_only ? decoder_only(rows, options, pool) : encoder_decoder(rows, options, pool);
  }
  SeqioCollator collator(rows.size(), options, pool);
  for (size_t row = 0; row < rows.size(); ++row) collator.add(row, rows[row]);
  return std::move(collator).finish();
}

}  // namespace tokenloom
