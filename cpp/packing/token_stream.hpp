#pragma once

#include <deque>

#include "packing/layout.hpp"
#include "tokenloom/row.hpp"

namespace tokenloom {

// A queue's documents, joined into one stream of tokens. The head is where the next row starts.
class TokenStream {
 public:
  // The head lies `offset` tokens into the queue's next document, and the `seen` tokens after it have
  // been in a row already.
  TokenStream(DocumentQueue& queue, uint64_t offset, uint64_t seen);

  // Draws documents until `count` tokens lie after the head. Returns fewer only at the end of the stream.
  uint64_t available(uint64_t count);
  // The tokens after the head of the document with `index` others before it, or 0 past the stream's end.
  uint64_t piece_length(size_t index);
  // Appends the `count` available tokens after the head to the row.
  void read(uint64_t count, Row& row);
  // Moves the head. Precondition: count <= seen().
  void advance(uint64_t count);

  uint64_t offset() const { return offset_; }
  uint64_t seen() const { return seen_; }

 private:
  DocumentQueue& queue_;
  std::deque<Document> documents_;
  uint64_t held_ = 0;  // The tokens of `documents_`.
  uint64_t offset_;
  uint64_t seen_;
};

}  // namespace tokenloom
