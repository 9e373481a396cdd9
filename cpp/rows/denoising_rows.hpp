#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "rows/causal_rows.hpp"
#include "rows/denoiser.hpp"

namespace tokenloom {

struct DenoisingOptions {
  std::vector<Denoiser> denoisers;
  NoiseOptions noise;
  uint64_t example_len = 0;  // The inputs of one example.
  uint64_t inputs_len = 0;   // Those of a row.
  uint64_t targets_len = 0;
  bool packed = false;
  bool decoder_only = false;  // Each example's targets follow its inputs, in a row as wide as both.
  bool seqio = false;
  // Gives the padding and ignore_index, and the form of a decoder-only batch that is not seqio's.
  CausalOptions causal;
};

// The lane's documents as one stream, cut into examples that are each corrupted by one denoiser.
// Throws RecipeError if an example would not fit a row, or lack sentinels.
std::shared_ptr<const RowFormat> denoising_rows(DenoisingOptions options);

// Takes the BOS off each document, and the EOS too unless it is kept.
std::shared_ptr<const DocumentTransform> bare_documents(std::optional<TokenId> bos, TokenId eos,
                                                        bool keep_eos);

// The two halves of denoising_rows. `options` must outlive the layout.
std::unique_ptr<Layout> open_examples(Mixer& mixer, const LayoutPosition& from,
                                      const DenoisingOptions& options);
Batch collate_examples(std::span<const Row> rows, const DenoisingOptions& options, const ArrayPool& pool);

}  // namespace tokenloom
