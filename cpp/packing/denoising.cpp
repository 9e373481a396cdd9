#include "packing/denoising.hpp"

#include <algorithm>
#include <string>

#include "base/random.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

// With a density near 1 the inputs hardly grow, so the search needs a bound.
constexpr uint64_t kLongestExample = uint64_t{1} << 40;

// From 2^52 on a double has no fraction, so the addition rounds, with ties to even.
uint64_t round_to_even(double value) { return static_cast<uint64_t>(value + 0x1p52 - 0x1p52); }

void check(const Denoising& options) {
  if (options.denoisers.empty() || options.example_len > options.inputs_len) {
    throw RecipeError("denoising needs a denoiser, and an example_len of at most seq_len");
  }
  uint64_t targets = 0;
  uint64_t spans = 0;
  for (const Denoiser& denoiser : options.denoisers) {
    const uint64_t length = denoiser.longest(options.example_len);
    if (length == 0) {
      throw RecipeError("inputs of " + std::to_string(options.example_len) +
                        " tokens leave no room for text beside a denoiser's prefix and the EOS: raise " +
                        (options.example_len < options.inputs_len ? "example_len" : "seq_len") +
                        " to at least " + std::to_string(denoiser.prefix.size() + 3));
    }
    targets = std::max(targets, denoiser.widest_targets(length));
    spans = std::max(spans, denoiser.plan(length, 0).spans);
  }
  if (spans > options.sentinels.size()) {
    throw RecipeError("an example needs up to " + std::to_string(spans) +
                      " sentinels and the tokenizer has " + std::to_string(options.sentinels.size()) +
                      ": give the tokenizer `extra_ids: " + std::to_string(spans) +
                      "`, and the model embeddings for them, or shorten the examples");
  }
  if (targets > options.targets_len) {
    throw RecipeError("an example's targets take up to " + std::to_string(targets) +
                      " tokens and targets_len is " + std::to_string(options.targets_len) +
                      ": set targets_len to at least " + std::to_string(targets));
  }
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

Denoising::Denoising(const Spec& spec)
    : sentinels(spec.ids("sentinels")),
      inputs_len(spec.count("seq_len")),
      packed(spec.option("layout")->text("kind") == "best_fit") {
  const Spec objective = *spec.option("objective");
  example_len = objective.limit("example_len").value_or(inputs_len);
  targets_len = objective.limit("targets_len").value_or(inputs_len);
  decoder_only = objective.flag("decoder_only");
  for (const Spec& one : spec.options("denoisers")) {
    denoisers.push_back(
        {one.ids("prefix"), one.number("rate"), one.number("mean_span"), one.number("noise_density")});
  }
  check(*this);
}

}  // namespace tokenloom
