#include "batching/corrupter.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/random.hpp"
#include "simd/dispatch.hpp"

namespace tokenloom {
namespace {

// The 64 flags from `flags` on, each 0 or 1, as bits. The product moves eight bytes' low bits to its top
// byte.
uint64_t gather_flags(const uint8_t* flags) {
  static_assert(std::endian::native == std::endian::little);
  uint64_t bits = 0;
  for (size_t at = 0; at < 64; at += 8) {
    uint64_t eight = 0;
    std::memcpy(&eight, flags + at, sizeof eight);
    bits |= (eight * 0x0102040810204080 >> 56) << at;
  }
  return bits;
}

// Cuts `total` into `count` positive parts, uniformly over all ways. Floyd's sampling picks the cuts; they
// are flagged in bytes and not bits, so that one draw need not wait for the last.
void compose(uint64_t total, uint64_t count, Random& random, std::vector<uint8_t>& cuts,
             std::vector<uint64_t>& parts) {
  const uint64_t words = count > 1 ? total / 64 + 1 : 0;
  cuts.assign(words * 64, 0);
  uint8_t* const flags = cuts.data();
  Random draws = random;  // A copy stays in a register.
  for (uint64_t last = total - count + 1; last < total; ++last) {
    const uint64_t cut = 1 + draws.below(last);
    flags[last] = flags[cut];
    flags[cut] = 1;
  }
  random = draws;
  parts.resize(count);
  uint64_t* part = parts.data();
  uint64_t previous = 0;
  for (uint64_t word = 0; word < words; ++word) {
    for (uint64_t bits = gather_flags(flags + word * 64); bits != 0; bits &= bits - 1) {
      const uint64_t cut = word * 64 + std::countr_zero(bits);
      *part++ = cut - std::exchange(previous, cut);
    }
  }
  *part = total - previous;
}

// Copies runs of tokens to one side of an example. Most are short and of unpredictable length, so it copies
// whole blocks wherever there is room: what follows overwrites the excess.
struct Side {
  static constexpr ptrdiff_t kBlock = Corrupter::kOverread;

  TOKENLOOM_INLINE void copy(const int64_t*& from, uint64_t length) {
    const auto count = static_cast<ptrdiff_t>(length);
    if (count + kBlock <= end - at) {
      ptrdiff_t done = 0;
      do std::memcpy(at + done, from + done, kBlock * sizeof(int64_t));
      while ((done += kBlock) < count);
    } else {
      std::memcpy(at, from, length * sizeof(int64_t));
    }
    at += count;
    from += count;
  }

  int64_t* at;
  int64_t* end;
};

}  // namespace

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
    // Clang 14, which builds the fuzzers on Debian 12, cannot compile ranges::rotate.
    std::rotate(kept_.begin(), kept_.begin() + first, kept_.end());
    std::rotate(noise_.begin(), noise_.begin() + first, noise_.end());
    kept_[0] -= moved;
  }
  kept_.push_back(moved);
}

void Corrupter::write(const Denoiser& denoiser, std::span<const int64_t> tokens, uint64_t key,
                      int64_t* inputs, int64_t* targets) {
  const NoisePlan plan = denoiser.plan(tokens.size(), key);
  inputs[plan.inputs - 1] = targets[plan.targets - 1] = options_.eos;
  int64_t* const body = std::ranges::copy(denoiser.prefix, inputs).out;
  if (plan.spans == 0) {
    std::ranges::copy(tokens.first(tokens.size() - plan.noise), body);
    std::ranges::copy(tokens.last(plan.noise), targets);
    if (!denoiser.is_sequential()) *targets = options_.sentinels[0];
    return;
  }
  draw_runs(tokens.size(), plan, key);
  simd::dispatch([&](auto /*cpu*/) TOKENLOOM_INLINE {
    Side kept{body, inputs + plan.inputs - 1};
    Side noise{targets, targets + plan.targets - 1};
    const int64_t* from = tokens.data();
    for (size_t span = 0; span < plan.spans; ++span) {
      kept.copy(from, kept_[span]);
      *kept.at++ = *noise.at++ = options_.sentinels[span];
      noise.copy(from, noise_[span]);
    }
    kept.copy(from, kept_.back());
  });
}

}  // namespace tokenloom
