#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace tokenloom::simd {

enum class Backend : uint8_t { kPortable, kAvx2, kAvx512, kNeon };

std::string_view name(Backend backend);

// Those that this CPU can run, slowest first.
std::vector<Backend> available_backends();

// The fastest one, unless TOKENLOOM_SIMD names another. Throws RecipeError if that one cannot run here.
Backend backend();

// For tests. All backends give the same results, so this may be called at any time.
void use_backend(std::string_view backend_name);

}  // namespace tokenloom::simd
