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

}  // namespace

std::unique_ptr<Packer> open_concat(DocumentQueue& queue, const PackerPosition& from, uint64_t width,
                                    uint64_t stride) {
  return std::make_unique<Concat>(queue, from, width, stride);
}

}  // namespace tokenloom
