#pragma once

#include <cstdint>
#include <vector>

#include "tokenloom/document.hpp"

namespace tokenloom {

// What a layout does with a document longer than `limit`. It is applied before mixing, so that token shares
// count what remains.
struct Fit {
  enum class Overflow : uint8_t { kKeep, kCrop, kTruncate, kDrop };

  Overflow overflow = Overflow::kKeep;
  uint64_t limit = 0;        // The tokens that a row holds.
  std::vector<bool> exempt;  // If not empty: the sources whose documents are kept whole all the same.

  // Sets the document's `begin` and `length`. Returns false if it must be dropped: it is too long, or what
  // remains of it has nothing to train on.
  bool apply(Document& document) const;
};

}  // namespace tokenloom
