#pragma once

#include <cstdint>
#include <limits>

namespace tokenloom {

// What a template says of a document besides its ids. It travels with the document to the batch.
struct Annotation {
  // The id at which a second part starts: a rejected answer, a second text, or targets. 0 if there is none.
  uint32_t second = 0;
  // A class, a score or a margin. NaN if there is none.
  float label = std::numeric_limits<float>::quiet_NaN();
};

}  // namespace tokenloom
