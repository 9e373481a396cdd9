#pragma once

#include "simd/avx2.hpp"
#include "simd/avx512.hpp"
#include "simd/backend.hpp"
#include "simd/neon.hpp"
#include "simd/portable.hpp"

// For the functions that a dispatched lambda calls, and the lambda itself: only what is inlined into a
// backend's run() is compiled for its instructions, and Clang flattens one level only.
#define TOKENLOOM_INLINE __attribute__((always_inline))

namespace tokenloom::simd {

// Calls work(cpu), where the type of `cpu` is the backend in use:
//
//   simd::dispatch([&](auto cpu) TOKENLOOM_INLINE { mask = cpu.leads(block); });
//
// No file needs compiler flags of its own, so no shared inline function is ever compiled for a newer CPU.
template <typename Work>
void dispatch(Work work) {
  switch (backend()) {
#if defined(__x86_64__)
    case Backend::kAvx512:
      return Avx512::run(work);
    case Backend::kAvx2:
      return Avx2::run(work);
#elif defined(__aarch64__)
    case Backend::kNeon:
      return Neon::run(work);
#endif
    default:
      return Portable::run(work);
  }
}

// Calls visit(index) for each mask that has a bit set, with few branches where those are few.
template <typename Cpu, typename Visit>
TOKENLOOM_INLINE inline void for_each_nonzero(Cpu cpu, const uint64_t* masks, size_t count, Visit visit) {
  for (size_t first = 0; first < count; first += 64) {
    for (uint64_t set = cpu.nonzero(masks + first, std::min<size_t>(count - first, 64)); set != 0;
         set &= set - 1) {
      visit(first + std::countr_zero(set));
    }
  }
}

}  // namespace tokenloom::simd
