#include "order/mixture/schedule.hpp"

#include <algorithm>
#include <cmath>

#include "base/random.hpp"

namespace tokenloom {
namespace {

constexpr uint64_t kTicksPerUnit = 1024;
constexpr double kTimeScale = 0x1p32;
constexpr double kSmallestShare = 0x1p-28;

// Very long documents vary enough by themselves, and jitter in proportion would loosen the shares.
constexpr uint64_t kJitterTokens = 4096;

}  // namespace

Schedule::Schedule(std::span<const double> weights, uint64_t row_tokens)
    : jitter_limit_(std::max(kJitterTokens, row_tokens)) {
  const double largest = *std::ranges::max_element(weights);
  double total = 0;
  for (const double weight : weights) total += weight / largest;
  for (const double weight : weights) {
    const double share = std::max(weight / largest / total, kSmallestShare);
    // A width of 1 / (1 - p) intervals spreads a document over 1 / p places of the mix, so that no place in
    // a repeating pattern favours the source.
    const double width = 1 / (1 - std::min(share, 0.5));
    sources_.push_back({share, std::llround(kTimeScale / share),
                        static_cast<uint64_t>(std::llround(width * kTicksPerUnit))});
  }
}

Schedule::Time Schedule::due(size_t source, uint64_t units_given, uint64_t units, uint64_t key) const {
  const Pace& pace = sources_[source];
  const uint64_t width = std::min(units, jitter_limit_) * pace.jitter;
  const Time middle = Time{units_given} * kTicksPerUnit + Time{units} * kTicksPerUnit / 2;
  return (middle - width / 2 + Random(hash_values(key, Purpose::kMix)).below(width)) * pace.time_per_unit;
}

}  // namespace tokenloom
