#include <algorithm>

#include "packing/packers.hpp"
#include "packing/token_stream.hpp"

namespace tokenloom {
namespace {

class Concat final : public Packer {
 public:
  Concat(DocumentQueue& queue, const PackerPosition& from, uint64_t width, uint64_t stride)
      : stream_(queue, from.offset, from.done), width_(width), stride_(stride) {}

  bool next(Row& row) override {
    const uint64_t count = stream_.available(width_);
    if (count <= stream_.seen()) return false;
    stream_.read(count, row);
    stream_.advance(count < width_ ? count : stride_);
    return true;
  }

  PackerPosition position() const override { return {stream_.offset(), stream_.seen(), 0}; }

 private:
  TokenStream stream_;
  const uint64_t width_;
  const uint64_t stride_;
};

class SegmentedConcat final : public Packer {
 public:
  SegmentedConcat(DocumentQueue& queue, const PackerPosition& from, const RowShape& shape, uint64_t seq_len,
                  uint64_t lead)
      : stream_(queue, from.offset, from.done), shape_(shape), seq_len_(seq_len), lead_(lead) {}

  bool next(Row& row) override {
    uint64_t count = 0;
    bool is_cut = false;
    uint64_t at = lead_;
    for (size_t index = 0; index == 0 || (at < seq_len_ && index < shape_.segments.most); ++index) {
      const uint64_t rest = stream_.piece_length(index);
      if (rest == 0) break;
      const uint64_t length = std::min(rest, lead_ + shape_.width - at);
      is_cut = length < rest;
      count += length;
      at = shape_.segments.padded(at + length);
    }
    if (count == 0) return false;
    stream_.read(count, row);
    // A token that was only a target is the next row's first input, if its document goes on.
    stream_.advance(is_cut ? count - (shape_.width - shape_.stride) : count);
    return true;
  }

  PackerPosition position() const override { return {stream_.offset(), stream_.seen(), 0}; }

 private:
  TokenStream stream_;
  const RowShape shape_;
  const uint64_t seq_len_;
  const uint64_t lead_;
};

}  // namespace

std::unique_ptr<Packer> open_segmented_concat(DocumentQueue& queue, const PackerPosition& from,
                                              const RowShape& shape, uint64_t seq_len, uint64_t lead) {
  return std::make_unique<SegmentedConcat>(queue, from, shape, seq_len, lead);
}

std::unique_ptr<Packer> open_concat(DocumentQueue& queue, const PackerPosition& from, uint64_t width,
                                    uint64_t stride) {
  return std::make_unique<Concat>(queue, from, width, stride);
}

}  // namespace tokenloom
