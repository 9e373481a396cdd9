#pragma once

#include <vector>

#include "json/spec.hpp"

namespace tokenloom {

// The size of an example, which its length and key decide without a look at its tokens.
struct NoisePlan {
  uint64_t noise = 0;    // Tokens that move to the targets.
  uint64_t spans = 0;    // Sentinels on each side.
  uint64_t inputs = 0;   // With the prefix and EOS.
  uint64_t targets = 0;  // With the EOS.
};

// One way to turn a run of tokens into inputs and targets.
struct Denoiser {
  std::vector<TokenId> prefix;
  double rate = 1;
  double mean_span = 0;  // 0 makes it sequential: the targets are the tail after a uniform cut.
  double noise_density = 0;

  bool is_sequential() const { return mean_span == 0; }
  // Precondition: length > 0.
  NoisePlan plan(uint64_t length, uint64_t key) const;
  // The most tokens whose inputs fit `inputs_len`, or 0 if not even two do.
  uint64_t longest(uint64_t inputs_len) const;
  // The widest targets of an example of this length.
  uint64_t widest_targets(uint64_t length) const;
};

// What the packer and the batcher of a denoising objective agree on.
struct Denoising {
  // Throws RecipeError if an example would not fit a row, or lack sentinels.
  explicit Denoising(const Spec& spec);

  std::vector<Denoiser> denoisers;
  std::vector<TokenId> sentinels;
  uint64_t example_len;  // The inputs of one example.
  uint64_t inputs_len;   // Those of a row.
  uint64_t targets_len;
  bool packed;
  bool decoder_only;  // Each example's targets follow its inputs, in a row as wide as both.
};

}  // namespace tokenloom
