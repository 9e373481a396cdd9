#include "simd/backend.hpp"

#include <atomic>
#include <cstdlib>
#include <string>

#include "tokenloom/error.hpp"

namespace tokenloom::simd {
namespace {

constexpr int kUndecided = -1;
std::atomic<int> chosen = kUndecided;

}  // namespace

std::string_view name(Backend backend) {
  constexpr std::string_view kNames[] = {"portable", "avx2", "avx512", "neon"};
  return kNames[static_cast<size_t>(backend)];
}

std::vector<Backend> available_backends() {
  std::vector<Backend> backends = {Backend::kPortable};
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")) {
    backends.push_back(Backend::kAvx2);
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vbmi") &&
        __builtin_cpu_supports("avx512vbmi2")) {
      backends.push_back(Backend::kAvx512);
    }
  }
#elif defined(__aarch64__)
  backends.push_back(Backend::kNeon);
#endif
  return backends;
}

Backend backend() {
  if (chosen.load(std::memory_order_relaxed) == kUndecided) {
    const char* forced = std::getenv("TOKENLOOM_SIMD");
    use_backend(forced != nullptr && *forced != '\0' ? forced : name(available_backends().back()));
  }
  return static_cast<Backend>(chosen.load(std::memory_order_relaxed));
}

void use_backend(std::string_view backend_name) {
  std::string choices;
  for (const Backend candidate : available_backends()) {
    if (name(candidate) == backend_name) {
      chosen.store(static_cast<int>(candidate), std::memory_order_relaxed);
      return;
    }
    choices += (choices.empty() ? "" : ", ") + std::string(name(candidate));
  }
  throw RecipeError("TOKENLOOM_SIMD=" + std::string(backend_name) +
                    " is not available on this CPU: unset it, or choose from " + choices);
}

}  // namespace tokenloom::simd
