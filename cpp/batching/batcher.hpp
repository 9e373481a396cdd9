#pragma once

#include <algorithm>
#include <memory>
#include <span>

#include "json/spec.hpp"
#include "tokenloom/batch.hpp"
#include "tokenloom/row.hpp"

namespace tokenloom {

// Copies planned rows into the arrays of a batch. Thread-safe.
class Batcher {
 public:
  virtual ~Batcher() = default;
  virtual Batch fill(std::span<const Row> rows) const = 0;
};

// A store's tokens come from main memory, which takes about as long as filling the row before does.
inline void prefetch_tokens(const Row& row, uint64_t most = UINT64_MAX) {
  for (const Piece& piece : row.pieces)
    piece.document.prefetch_tokens(piece.from, std::min(most, piece.length));
}

// For next-token prediction, `width` tokens a row.
std::shared_ptr<const Batcher> causal_batcher(const Spec& spec, uint64_t width);
// Corrupts each row's examples.
std::shared_ptr<const Batcher> example_batcher(const Spec& spec);
// Fills Batch::records with each row's untokenized record. The sources must keep their records.
std::shared_ptr<const Batcher> record_batcher();

}  // namespace tokenloom
