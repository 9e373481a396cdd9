#pragma once

#include <memory>
#include <string_view>

#include "tokenloom/batch.hpp"

namespace tokenloom {

// Hands out the memory of arrays that have been let go, since touching fresh pages costs more than filling
// them. Thread-safe, and arrays may outlive it.
class ArrayPool {
 public:
  // Adds an uninitialised int64 array to the batch.
  int64_t* add(Batch& batch, std::string_view name, size_t rows, size_t columns) const;
  int64_t* add_zeros(Batch& batch, std::string_view name, size_t rows, size_t columns) const;

 private:
  struct Shelf;
  static std::shared_ptr<Shelf> make_shelf();

  std::shared_ptr<Shelf> shelf_ = make_shelf();
};

}  // namespace tokenloom
