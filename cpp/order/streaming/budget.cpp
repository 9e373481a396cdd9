#include "order/streaming/budget.hpp"

#include <algorithm>
#include <cmath>

namespace tokenloom {
namespace {

// For the buffers of all a rank's readers.
constexpr double kBufferBudget = 48 << 20;
constexpr size_t kLeastBufferBytes = 32 << 10;

// Without a shuffle a window is only a unit of work, and a small one makes resuming cheap.
constexpr WindowLimits kUnshuffledWindow = {4096, 4 << 20};
constexpr double kUnshuffledBudget = 64 << 20;

// A light source keeps a quarter of an equal part, or it would hardly be shuffled at all.
double part_of(const OrderSetup& setup, double share) {
  return 0.75 * share + 0.25 / static_cast<double>(setup.sources.size());
}

uint64_t scaled(double whole, double part) { return std::max<uint64_t>(1, std::llround(whole * part)); }

}  // namespace

WindowLimits window_of(const OrderSetup& setup, double share) {
  const MixOptions& mix = setup.mix;
  const double part = mix.in_turn && !mix.shuffle ? 1 : part_of(setup, share);
  if (!mix.shuffle)
    return {kUnshuffledWindow.documents, std::min(kUnshuffledWindow.bytes, scaled(kUnshuffledBudget, part))};
  return {scaled(static_cast<double>(mix.window.documents), part),
          scaled(static_cast<double>(mix.window.bytes), part)};
}

ReadAhead read_ahead_of(const OrderSetup& setup, double share, size_t own_lanes) {
  const bool alone = setup.mix.in_turn;
  const double lane_part = 1.0 / static_cast<double>(own_lanes);
  const auto threads = static_cast<double>(setup.workers.encoding.max_threads());
  ReadAhead ahead;
  ahead.chunks += static_cast<size_t>(4 * threads * lane_part * (alone ? 1 : share));
  ahead.buffer_bytes =
      std::clamp<size_t>(scaled(kBufferBudget * lane_part, alone ? 1 : part_of(setup, share)),
                         kLeastBufferBytes, ahead.buffer_bytes);
  return ahead;
}

}  // namespace tokenloom
