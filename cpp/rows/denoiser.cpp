#include "rows/denoiser.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/random.hpp"

namespace tokenloom {
namespace {

// With a density near 1 the inputs hardly grow, so the search needs a bound.
constexpr uint64_t kLongestExample = uint64_t{1} << 40;

// Whatever the thread's rounding mode is.
uint64_t round_to_even(double value) { return static_cast<uint64_t>(value - std::remainder(value, 1.0)); }

// Cuts `total` into `count` positive parts, uniformly over all ways: Floyd's sampling picks the cuts, as
// bits.
void compose(uint64_t total, uint64_t count, Random& random, std::vector<uint64_t>& cuts,
             std::vector<uint64_t>& parts) {
  cuts.assign(total / 64 + 1, 0);
  for (uint64_t last = total - count + 1; last < total; ++last) {
    uint64_t cut = 1 + random.below(last);
    if ((cuts[cut / 64] >> (cut % 64) & 1) != 0) cut = last;
    cuts[cut / 64] |= uint64_t{1} << (cut % 64);
  }
  parts.clear();
  uint64_t previous = 0;
  for (size_t word = 0; word < cuts.size(); ++word) {
    for (uint64_t bits = cuts[word]; bits != 0; bits &= bits - 1) {
      const uint64_t cut = word * 64 + std::countr_zero(bits);
      parts.push_back(cut - std::exchange(previous, cut));
    }
  }
  parts.push_back(total - previous);
}

// Most runs are a few tokens, for which a call to memmove costs more than the copy.
int64_t* copy_run(const int64_t*& from, uint64_t count, int64_t* to) {
  for (uint64_t i = 0; i < count; ++i) to[i] = from[i];
  from += count;
  return to + count;
}

}  // namespace

NoisePlan Denoiser::plan(uint64_t length, uint64_t key) const {
  NoisePlan plan;
  if (length > 1 && is_sequential()) {
    plan.noise = 1 + Random(key).below(length - 1);
  } else if (length > 1) {
    plan.noise =
        std::clamp<uint64_t>(round_to_even(static_cast<double>(length) * noise_density), 1, length - 1);
    plan.spans = std::clamp<uint64_t>(round_to_even(static_cast<double>(plan.noise) / mean_span), 1,
                                      std::min(plan.noise, length - plan.noise));
  }
  plan.inputs = prefix.size() + length - plan.noise + plan.spans + 1;
  // A lone token stays in the inputs, and T5 then gives the targets a sentinel with an empty span.
  plan.targets = plan.noise + std::max<uint64_t>(plan.spans, is_sequential() ? 0 : 1) + 1;
  return plan;
}

uint64_t Denoiser::longest(uint64_t inputs_len) const {
  if (inputs_len < prefix.size() + 3) return 0;
  if (is_sequential()) return inputs_len - prefix.size() - 1;
  uint64_t fits = 2;
  for (uint64_t too_long = kLongestExample; too_long - fits > 1;) {
    const uint64_t middle = (fits + too_long) / 2;
    (plan(middle, 0).inputs <= inputs_len ? fits : too_long) = middle;
  }
  const NoisePlan full = plan(fits, 0);
  return noise_density == 0.5 && full.targets > full.inputs - prefix.size() ? fits - 1 : fits;
}

uint64_t Denoiser::widest_targets(uint64_t length) const {
  return is_sequential() ? length : plan(length, 0).targets;
}

void Corrupter::draw_runs(uint64_t length, const NoisePlan& plan, uint64_t key) {
  Random random(key);
  compose(plan.noise, plan.spans, random, cuts_, noise_);
  compose(length - plan.noise, plan.spans, random, cuts_, kept_);
  uint64_t moved = 0;
  if (options_.rotate) {
    // The new start is never inside a span, which would add a sentinel that the row has no room for.
    moved = random.below(length - plan.noise + plan.spans);
    ptrdiff_t first = 0;
    for (; moved > kept_[first]; ++first) moved -= kept_[first] + 1;
    std::ranges::rotate(kept_, kept_.begin() + first);
    std::ranges::rotate(noise_, noise_.begin() + first);
    kept_[0] -= moved;
  }
  kept_.push_back(moved);
}

void Corrupter::write(const Denoiser& denoiser, std::span<const int64_t> tokens, uint64_t key,
                      int64_t* inputs, int64_t* targets) {
  const NoisePlan plan = denoiser.plan(tokens.size(), key);
  const int64_t* from = tokens.data();
  inputs = std::ranges::copy(denoiser.prefix, inputs).out;
  if (plan.spans == 0) {
    inputs = copy_run(from, tokens.size() - plan.noise, inputs);
    targets = copy_run(from, plan.noise, targets);
    if (!denoiser.is_sequential()) *targets++ = options_.sentinels[0];
  } else {
    draw_runs(tokens.size(), plan, key);
    for (size_t span = 0; span < plan.spans; ++span) {
      inputs = copy_run(from, kept_[span], inputs);
      *inputs++ = *targets++ = options_.sentinels[span];
      targets = copy_run(from, noise_[span], targets);
    }
    inputs = copy_run(from, kept_.back(), inputs);
  }
  *inputs = *targets = options_.eos;
}

}  // namespace tokenloom
