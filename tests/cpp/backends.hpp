#pragma once

#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "simd/backend.hpp"

namespace tokenloom {

// Runs a test once on each backend that this CPU has.
class OnEachBackend : public testing::TestWithParam<simd::Backend> {
 protected:
  void SetUp() override { simd::use_backend(simd::name(GetParam())); }
  void TearDown() override { simd::use_backend(simd::name(before_)); }

  size_t below(size_t bound) { return random_() % bound; }

  template <typename T>
  const T& pick(const std::vector<T>& choices) {
    return choices[below(choices.size())];
  }

  // Text from a few of `parts`, so that rare neighbourhoods come up often, with some long runs.
  std::string random_text(const std::vector<std::string>& parts, size_t size) {
    std::vector<std::string> chosen(2 + below(9));
    for (std::string& part : chosen) part = pick(parts);
    std::string text;
    while (text.size() < size) {
      const std::string& part = pick(chosen);
      for (size_t count = below(100) == 0 ? below(200) : 1; count > 0; --count) text += part;
    }
    return text;
  }

 private:
  simd::Backend before_ = simd::backend();
  std::mt19937_64 random_{static_cast<uint64_t>(GetParam())};
};

#define ON_EACH_BACKEND(Suite)                                                             \
  INSTANTIATE_TEST_SUITE_P(Backends, Suite, testing::ValuesIn(simd::available_backends()), \
                           [](const auto& test) { return std::string(simd::name(test.param)); })

}  // namespace tokenloom
