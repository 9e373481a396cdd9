#pragma once

#include <cstdint>
#include <vector>

#include "document.hpp"

namespace tokenloom {

// What a layout does with a document longer than `limit`. It is applied before mixing, so that token shares
// count what remains.
struct Fit {
  enum class Overflow : uint8_t { kKeep, kCrop, kTruncate, kDrop };

  Overflow overflow = Overflow::kKeep;
  uint64_t limit = 0;        // The tokens that a row holds.
  std::vector<bool> exempt;  // If not empty: the sources whose documents are kept whole all the same.
  uint64_t seq_len = 0;      // The setting that `limit` follows from.
  // If not 0, a document's second part is its targets, which are cut to this many tokens apart from the rest.
  uint64_t targets_limit = 0;

  // Sets the document's `begin` and `length`. Returns false if it must be dropped: it is too long, or what
  // remains of it has nothing to train on.
  bool apply(Document& document) const;
};

// Tokens [from, from + length) of a document, counted as Document::copy_tokens does.
struct Piece {
  Document document;
  uint64_t from = 0;
  uint64_t length = 0;
  uint64_t overlap = 0;  // How many of them an earlier row held too.
  bool first = false;    // No earlier row held any of this document.
};

// A run of a row's tokens that is denoised as one.
struct Example {
  size_t denoiser = 0;
  uint64_t length = 0;
  uint64_t key = 0;  // For its noise.
};

// The plan of a row. Every rank plans every row of its lanes, and copies tokens only for its own.
// A row with no piece is filler.
struct Row {
  std::vector<Piece> pieces;
  std::vector<Example> examples;  // Only for denoising: they cover the pieces, in order.
  uint64_t padding = 0;           // Positions of the model's input that hold no token.

  uint64_t tokens() const {
    uint64_t total = 0;
    for (const Piece& piece : pieces) total += piece.length;
    return total;
  }
};

}  // namespace tokenloom
