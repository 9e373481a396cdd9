#include "packing/token_stream.hpp"

#include <algorithm>

namespace tokenloom {

TokenStream::TokenStream(DocumentQueue& queue, uint64_t offset, uint64_t seen)
    : queue_(queue), offset_(offset), seen_(seen) {
  available(seen);
  if (held_ < offset + seen || (offset > 0 && offset >= documents_.front().length)) {
    throw StateError("the state is from other data: it lies past the end of a document");
  }
}

uint64_t TokenStream::available(uint64_t count) {
  while (held_ < offset_ + count) {
    std::optional<Document> document = queue_.next();
    if (!document) return held_ - std::min(held_, offset_);
    held_ += document->length;
    documents_.push_back(std::move(*document));
  }
  return count;
}

uint64_t TokenStream::piece_length(size_t index) {
  if (index == documents_.size()) available(std::max(held_, offset_) - offset_ + 1);
  return index < documents_.size() ? documents_[index].length - (index == 0 ? offset_ : 0) : 0;
}

void TokenStream::read(uint64_t count, Row& row) {
  uint64_t skip = offset_;
  uint64_t at = 0;
  for (auto document = documents_.begin(); at < count; ++document, skip = 0) {
    const uint64_t length = std::min(document->length - skip, count - at);
    const uint64_t overlap = std::min(length, seen_ - std::min(seen_, at));
    row.pieces.push_back({*document, document->begin + skip, length, overlap, skip == 0 && overlap == 0});
    at += length;
  }
  seen_ = std::max(seen_, count);
}

void TokenStream::advance(uint64_t count) {
  seen_ -= count;
  offset_ += count;
  size_t finished = 0;
  for (; !documents_.empty() && offset_ >= documents_.front().length; ++finished) {
    offset_ -= documents_.front().length;
    held_ -= documents_.front().length;
    documents_.pop_front();
  }
  queue_.release(finished);
}

}  // namespace tokenloom
