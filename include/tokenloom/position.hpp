#pragma once

#include <cstdint>
#include <memory>

#include "json.hpp"

namespace tokenloom {

class OrderPosition;

// The place between two steps, as far as one rank knows it. Cheap to copy, and it holds no text or tokens.
struct Position {
  uint64_t row = 0;  // Rows of the whole sequence that lie before it.
  uint64_t filler_rows = 0;
  uint64_t dropped_rows = 0;
  std::shared_ptr<const OrderPosition> order;  // Null at the start.

  // A list with an object for each source: its counts, by their names in the manual.
  Json source_counts() const;

  // For a checkpoint. It does not describe the options: resume with the same ones.
  Json to_json() const;
  // Throws StateError.
  static Position from_json(const Json& json);
};

}  // namespace tokenloom
