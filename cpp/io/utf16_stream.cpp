#include "io/utf16_stream.hpp"

#include <utility>

#include "tokenloom/error.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

class Utf16Stream : public ByteStream {
 public:
  Utf16Stream(std::unique_ptr<ByteStream> source, std::endian order)
      : source_(std::move(source)), high_byte_(order == std::endian::big ? 0 : 1) {}

  size_t read(std::span<char> out) override {
    while (served_ == decoded_.size()) {
      if (!decode_more()) return 0;
    }
    const size_t count = decoded_.copy(out.data(), out.size(), served_);
    served_ += count;
    return count;
  }

 private:
  char32_t unit(size_t at) const {
    return static_cast<uint8_t>(raw_[at + high_byte_]) << 8 | static_cast<uint8_t>(raw_[at + 1 - high_byte_]);
  }

  bool decode_more() {
    constexpr size_t kStep = 64 << 10;
    const size_t kept = raw_.size();
    raw_.resize(kept + kStep);
    raw_.resize(kept + source_->read({raw_.data() + kept, kStep}));
    if (raw_.empty()) return false;
    if (raw_.size() == kept)
      throw DataError("the UTF-16 text ends inside a character, so the file is truncated");
    decoded_.clear();
    served_ = 0;
    size_t at = 0;
    for (; at + 2 <= raw_.size(); at += 2) {
      char32_t code = unit(at);
      if (code >> 10 == 0xd800 >> 10) {
        if (at + 4 > raw_.size()) break;
        if (const char32_t low = unit(at + 2); low >> 10 == 0xdc00 >> 10) {
          code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
          at += 2;
        }
      }
      utf8::append(code, decoded_);
    }
    raw_.erase(0, at);
    return true;
  }

  std::unique_ptr<ByteStream> source_;
  size_t high_byte_;
  std::string raw_;
  std::string decoded_;
  size_t served_ = 0;
};

}  // namespace

std::unique_ptr<ByteStream> decode_utf16(std::unique_ptr<ByteStream> source, std::endian order) {
  return std::make_unique<Utf16Stream>(std::move(source), order);
}

}  // namespace tokenloom
