#pragma once

#include <deque>

#include "order/mixer.hpp"
#include "tokenloom/row.hpp"

namespace tokenloom {

// A lane's documents, joined into one stream that is read through a moving front.
class TokenStream {
 public:
  // The front lies `offset` tokens into the mixer's next document, and the `seen` tokens after it have
  // been in a row already.
  TokenStream(Mixer& mixer, uint64_t offset, uint64_t seen);

  // Draws documents until `count` tokens lie after the front. Returns fewer only at the end of the stream.
  uint64_t available(uint64_t count);
  // Appends the `count` available tokens after the front to the row.
  void read(uint64_t count, Row& row);
  // Precondition: count <= seen().
  void advance(uint64_t count);

  uint64_t offset() const { return offset_; }
  uint64_t seen() const { return seen_; }

 private:
  Mixer& mixer_;
  std::deque<Document> documents_;
  uint64_t held_ = 0;  // The tokens of `documents_`.
  uint64_t offset_;
  uint64_t seen_;
};

}  // namespace tokenloom
