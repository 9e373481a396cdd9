#pragma once

#include <algorithm>
#include <vector>

namespace tokenloom {

template <typename T>
void sort_without_repeats(std::vector<T>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());  // Clang 14 rejects ranges::unique.
}

}  // namespace tokenloom
