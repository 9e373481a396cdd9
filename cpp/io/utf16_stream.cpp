#include "io/utf16_stream.hpp"

#include <iconv.h>

#include <cerrno>
#include <utility>

#include "tokenloom/error.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

class Utf16Stream : public ByteStream {
 public:
  Utf16Stream(std::unique_ptr<ByteStream> source, std::endian order)
      : source_(std::move(source)),
        high_byte_(order == std::endian::big ? 0 : 1),
        converter_(iconv_open("UTF-8", order == std::endian::big ? "UTF-16BE" : "UTF-16LE")) {
    if (reinterpret_cast<intptr_t>(converter_) == -1)
      throw DataError("this system's iconv cannot read UTF-16; save the file with the UTF-8 encoding");
  }
  Utf16Stream(const Utf16Stream&) = delete;
  Utf16Stream& operator=(const Utf16Stream&) = delete;
  ~Utf16Stream() override { iconv_close(converter_); }

  size_t read(std::span<char> out) override {
    while (served_ == decoded_.size()) {
      if (!read_more()) return 0;
      convert();
    }
    const size_t count = decoded_.copy(out.data(), out.size(), served_);
    served_ += count;
    return count;
  }

 private:
  bool read_more() {
    constexpr size_t kStep = 64 << 10;
    const size_t kept = raw_.size();
    raw_.resize(kept + kStep);
    raw_.resize(kept + source_->read({raw_.data() + kept, kStep}));
    if (kept > 0 && raw_.size() == kept)
      throw DataError("the UTF-16 text ends inside a character, so the file is truncated");
    return !raw_.empty();
  }

  // Leaves a character that is cut short in `raw_`.
  void convert() {
    decoded_.resize(2 * raw_.size());
    char* in = raw_.data();
    char* out = decoded_.data();
    size_t in_left = raw_.size();
    size_t out_left = decoded_.size();
    while (iconv(converter_, &in, &in_left, &out, &out_left) == SIZE_MAX && errno == EILSEQ) {
      out = utf8::encode(static_cast<uint8_t>(in[high_byte_]) << 8 | static_cast<uint8_t>(in[1 - high_byte_]),
                         out);
      out_left -= 3;
      in += 2;
      in_left -= 2;
    }
    raw_.erase(0, raw_.size() - in_left);
    decoded_.resize(decoded_.size() - out_left);
    served_ = 0;
  }

  std::unique_ptr<ByteStream> source_;
  size_t high_byte_;
  iconv_t converter_;
  std::string raw_;
  std::string decoded_;
  size_t served_ = 0;
};

}  // namespace

std::unique_ptr<ByteStream> decode_utf16(std::unique_ptr<ByteStream> source, std::endian order) {
  return std::make_unique<Utf16Stream>(std::move(source), order);
}

}  // namespace tokenloom
