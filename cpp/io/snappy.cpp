#include "io/snappy.hpp"

#include <array>
#include <cstdint>
#include <cstring>

namespace tokenloom {
namespace {

// A block is a row of elements, each a literal or a copy of earlier output. An element's first byte says
// this.
struct Element {
  uint8_t length;       // 0 for a literal whose length follows.
  uint8_t extra_bytes;  // They hold a copy's distance, or that length.
  uint16_t high_distance;
};

constexpr std::array<Element, 256> kElements = [] {
  std::array<Element, 256> elements{};
  for (size_t tag = 0; tag < elements.size(); ++tag) {
    const auto length = static_cast<uint8_t>(tag / 4 + 1);
    switch (tag % 4) {
      case 0:
        elements[tag] =
            length <= 60 ? Element{length, 0, 0} : Element{0, static_cast<uint8_t>(length - 60), 0};
        break;
      case 1:
        elements[tag] = {static_cast<uint8_t>(tag / 4 % 8 + 4), 1, static_cast<uint16_t>(tag / 32 * 256)};
        break;
      default:
        elements[tag] = {length, static_cast<uint8_t>(tag % 4 == 2 ? 2 : 4), 0};
    }
  }
  return elements;
}();

class Decoder {
 public:
  Decoder(std::string_view block, std::span<char> out)
      : in_(reinterpret_cast<const uint8_t*>(block.data())),
        in_end_(in_ + block.size()),
        out_begin_(reinterpret_cast<uint8_t*>(out.data())),
        out_(out_begin_),
        out_end_(out_ + out.size()) {}

  bool run() {
    if (!read_size()) return false;
    while (in_ != in_end_) {
      decode_short_elements();
      if (!decode_element()) return false;
    }
    return out_ == out_end_;
  }

 private:
  static constexpr ptrdiff_t kShort = 16;

  bool read_size() {
    uint64_t size = 0;
    for (int shift = 0; shift < 35 && in_ != in_end_; shift += 7) {
      size |= uint64_t{*in_ & 0x7Fu} << shift;
      if (*in_++ < 0x80) return size == static_cast<uint64_t>(out_end_ - out_);
    }
    return false;
  }

  // Text alternates between literals and copies at random, so both take one path with no branch between them.
  // It stops before the first element that is long, overlapping or bad, and always before the last.
  void decode_short_elements() {
    const uint8_t* in = in_;
    uint8_t* out = out_;
    const uint8_t* const in_end = in_end_;
    const uint8_t* const out_begin = out_begin_;
    const uint8_t* const out_end = out_end_;
    while (in_end - in > kShort + 1 && out_end - out >= kShort) {
      const size_t tag = *in;
      const size_t kind = tag % 4;
      const Element element = kElements[tag];
      const size_t length = element.length;
      const size_t copy_mask = -static_cast<size_t>(kind != 0);
      const size_t following = in[1] | size_t{in[2]} << 8;
      const size_t distance = (following & ((size_t{1} << (8 * kind)) - 1)) + element.high_distance;
      if (length - 1 >= kShort || kind == 3 || distance < (length & copy_mask) ||
          distance > static_cast<size_t>(out - out_begin)) {
        break;
      }
      const uint8_t* const sources[] = {in + 1, out - distance};
      uint8_t bytes[kShort];
      std::memcpy(bytes, sources[copy_mask & 1], kShort);
      std::memcpy(out, bytes, kShort);
      out += length;
      in += 1 + kind + ((tag / 4 + 1) & ~copy_mask);
    }
    in_ = in;
    out_ = out;
  }

  bool decode_element() {
    const bool is_literal = *in_ % 4 == 0;
    const Element element = kElements[*in_++];
    if (in_end_ - in_ < element.extra_bytes) return false;
    int64_t extra = 0;
    for (int index = 0; index < element.extra_bytes; ++index) extra |= int64_t{*in_++} << (8 * index);
    const int64_t length = element.length != 0 ? element.length : extra + 1;
    if (length > out_end_ - out_) return false;
    if (is_literal) {
      if (length > in_end_ - in_) return false;
      std::memcpy(out_, in_, static_cast<size_t>(length));
      in_ += length;
    } else {
      const int64_t distance = extra + element.high_distance;
      if (distance == 0 || distance > out_ - out_begin_) return false;
      if (distance >= length) {
        std::memcpy(out_, out_ - distance, static_cast<size_t>(length));
      } else {
        for (int64_t index = 0; index < length; ++index) out_[index] = out_[index - distance];
      }
    }
    out_ += length;
    return true;
  }

  const uint8_t* in_;
  const uint8_t* in_end_;
  uint8_t* out_begin_;
  uint8_t* out_;
  uint8_t* out_end_;
};

}  // namespace

bool decompress_snappy(std::string_view block, std::span<char> out) { return Decoder(block, out).run(); }

}  // namespace tokenloom
