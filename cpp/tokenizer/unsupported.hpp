#pragma once

#include "tokenloom/error.hpp"

namespace tokenloom {

// Ends the building of a pipeline. The message names a part, such as "the normalizer Nmt".
class Unsupported : public Error {
 public:
  using Error::Error;
};

}  // namespace tokenloom
