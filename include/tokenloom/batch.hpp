#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tokenloom {

// A C-ordered array that its holder owns. Names are string literals.
struct BatchArray {
  enum class Kind : uint8_t { kInteger, kFloat, kBool };

  std::string_view name;
  std::shared_ptr<void> data;
  size_t item_bytes = sizeof(int64_t);  // 8 or 4 for integers, 4 for floats and 1 for booleans.
  std::vector<size_t> shape;
  Kind kind = Kind::kInteger;
};

struct Batch {
  std::vector<BatchArray> arrays;
  std::vector<std::pair<std::string_view, int64_t>> numbers;
  std::vector<std::pair<std::string_view, bool>> flags;
  std::vector<std::pair<std::string, std::string>> kept;  // Each field of `keep`, and a JSON array of it.
  std::string records;  // In place of all the above: untokenized records, as a JSON array.

  // Precondition: there is an int64 array of this name.
  const int64_t* operator[](std::string_view name) const;
  size_t bytes() const;
};

}  // namespace tokenloom
