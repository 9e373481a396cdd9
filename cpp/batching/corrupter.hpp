#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "packing/denoising.hpp"

namespace tokenloom {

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
