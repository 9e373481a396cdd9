#include "rows/layouts.hpp"
#include "rows/token_stream.hpp"

namespace tokenloom {
namespace {

class Concat final : public Layout {
 public:
  Concat(Mixer& mixer, const LayoutPosition& from, uint64_t width, uint64_t stride)
      : stream_(mixer, from.offset, from.done), width_(width), stride_(stride) {}

  bool next(Row& row) override {
    const uint64_t count = stream_.available(width_);
    if (count <= stream_.seen()) return false;
    stream_.read(count, row);
    stream_.advance(count < width_ ? count : stride_);
    return true;
  }

  LayoutPosition position() const override { return {stream_.offset(), stream_.seen(), 0}; }

 private:
  TokenStream stream_;
  const uint64_t width_;
  const uint64_t stride_;
};

}  // namespace

std::unique_ptr<Layout> open_concat(Mixer& mixer, const LayoutPosition& from, uint64_t width,
                                    uint64_t stride) {
  return std::make_unique<Concat>(mixer, from, width, stride);
}

}  // namespace tokenloom
