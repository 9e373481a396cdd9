#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tokenloom/token_id.hpp"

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

struct NoiseOptions {
  std::vector<TokenId> sentinels;
  TokenId eos = 0;
  bool rotate = false;
};

// Writes examples. One per thread.
class Corrupter {
 public:
  static constexpr size_t kOverread = 16;

  explicit Corrupter(const NoiseOptions& options) : options_(options) {}

  // `inputs` and `targets` have room for what the denoiser's plan says. Up to kOverread items after `tokens`
  // may be read.
  void write(const Denoiser& denoiser, std::span<const int64_t> tokens, uint64_t key, int64_t* inputs,
             int64_t* targets);

 private:
  void draw_runs(uint64_t length, const NoisePlan& plan, uint64_t key);

  const NoiseOptions& options_;
  // Runs alternate, and start and end with a kept one. Only those two may be empty.
  std::vector<uint64_t> kept_;
  std::vector<uint64_t> noise_;
  std::vector<uint8_t> cuts_;
};

}  // namespace tokenloom
