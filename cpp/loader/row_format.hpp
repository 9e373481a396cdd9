#pragma once

#include <memory>

#include "batching/batcher.hpp"
#include "packing/layout.hpp"

namespace tokenloom {

// A layout with its objective: how documents become rows, and rows a batch.
struct RowFormat {
  std::shared_ptr<const Layout> layout;
  std::shared_ptr<const Batcher> batcher;
};

// Throws RecipeError if the settings cannot work.
std::shared_ptr<const RowFormat> row_format(const Spec& spec);

}  // namespace tokenloom
