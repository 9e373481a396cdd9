#pragma once

#include "bindings/bindings.hpp"
#include "tokenloom/batch.hpp"

namespace tokenloom::bindings {

// NumPy arrays that share the batch's memory, and own it.
nb::dict to_dict(const Batch& batch);

}  // namespace tokenloom::bindings
