#include "io/decoded_text.hpp"

#include <algorithm>
#include <utility>

#include "io/gzip_stream.hpp"
#include "io/utf16_stream.hpp"
#include "io/zstd_stream.hpp"
#include "tokenloom/error.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

using namespace std::string_view_literals;

struct Magic {
  std::string_view bytes;
  std::string_view meaning;
};

constexpr Magic kCodecs[] = {
    {"\x28\xb5\x2f\xfd", "zstd"}, {"\x1f\x8b", "gzip"}, {"\xfd\x37zXZ\0"sv, "xz"}, {"BZh", "bz2"}};

constexpr std::string_view kUtf32 = "is UTF-32; save it with the UTF-8 encoding";
constexpr std::string_view kArrow = "is Arrow; name it *.arrow or set `format: arrow`";
constexpr Magic kRefusals[] = {
    {"version https://git-lfs.github.com/spec/", "is a Git LFS pointer, not the data; run `git lfs pull`"},
    {"PK\x03\x04", "is a ZIP archive or a spreadsheet; unpack it, or save it as CSV"},
    {"\x04\x22\x4d\x18", "is LZ4, which is not supported; use gzip, zstd, bz2 or xz"},
    {"PAR1\x15", "is Parquet; name it *.parquet or set `format: parquet`"},
    {"ARROW1\0\0"sv, kArrow},
    {"\xff\xff\xff\xff", kArrow},
    {"\xff\xfe\0\0"sv, kUtf32},
    {"\0\0\xfe\xff"sv, kUtf32},
};

std::string_view codec_of(std::string_view head) {
  if (head.size() >= 4 && (head[0] & 0xf0) == 0x50 && head.substr(1, 3) == "\x2a\x4d\x18")
    return "zstd";  // Skippable.
  // A text may begin with "BZh" too, but not go on with the mark of a block or of the stream's end.
  if (head.starts_with("BZh") && head.size() >= 10 && head.substr(4, 6) != "1AY&SY" &&
      head.substr(4, 6) != "\x17\x72\x45\x38\x50\x90") {
    return {};
  }
  for (const Magic& codec : kCodecs) {
    if (head.starts_with(codec.bytes)) return codec.meaning;
  }
  return {};
}

// A file may be plain despite its name, as when a browser has unpacked it. Then it must look like text.
void refuse_damaged_header(std::string_view head) {
  head = head.substr(0, 32);
  bool damaged = utf8::valid_prefix_size(head) + 3 < head.size() || head.find('\0') != std::string_view::npos;
  for (const Magic& codec : kCodecs) damaged |= !head.empty() && codec.bytes.starts_with(head);
  if (damaged) {
    throw DataError(
        "the file is named as compressed, but its header is truncated or corrupt; copy or download it again");
  }
}

void refuse_other_kinds(std::string_view head) {
  for (const Magic& refusal : kRefusals) {
    if (head.starts_with(refusal.bytes)) throw DataError("the file " + std::string(refusal.meaning));
  }
  constexpr size_t kTarMagicAt = 257;
  if (head.size() > kTarMagicAt && head[kTarMagicAt - 1] == '\0' &&
      head.substr(kTarMagicAt).starts_with("ustar")) {
    throw DataError("the file is a tar archive; unpack it");
  }
  const auto zero_at = [head](size_t at) { return head[at] == '\0' && head[at ^ 1] != '\0'; };
  if (head.size() >= 6 &&
      ((zero_at(0) && zero_at(2) && zero_at(4)) || (zero_at(1) && zero_at(3) && zero_at(5)))) {
    throw DataError("the file looks like UTF-16 with no byte order mark; save it with the UTF-8 encoding");
  }
}

// For files whose lines all end in a bare carriage return, as on old Macs.
class ReturnsAsFeeds : public ByteStream {
 public:
  explicit ReturnsAsFeeds(std::unique_ptr<ByteStream> source) : source_(std::move(source)) {}

  static bool suits(std::string_view head) {
    return head.find('\n') == std::string_view::npos && std::ranges::count(head, '\r') > 1;
  }

  size_t read(std::span<char> out) override {
    const size_t count = source_->read(out);
    std::ranges::replace(out.first(count), '\r', '\n');
    return count;
  }

 private:
  std::unique_ptr<ByteStream> source_;
};

}  // namespace

DecodedText decode_text(std::unique_ptr<ByteStream> stored, const DecodeOptions& options,
                        const ForeignDecoder& foreign) {
  DecodedText text{std::make_unique<PeekedStream>(std::move(stored), kHeadBytes)};
  const auto continue_with = [&text](std::unique_ptr<ByteStream> decoded) {
    text = {std::make_unique<PeekedStream>(std::move(decoded), kHeadBytes), false};
  };
  // An upload can compress a compressed file again.
  for (int layer = 0; !codec_of(text.stream->head()).empty(); ++layer) {
    if (layer == 2) throw DataError("the file is compressed more than twice over; unpack it");
    const std::string_view codec = codec_of(text.stream->head());
    if (codec == "zstd" && has_native_zstd()) {
      continue_with(decode_zstd(std::move(text.stream), options.buffer_bytes));
    } else if (codec == "gzip" && has_native_gzip()) {
      continue_with(decode_gzip(std::move(text.stream), options.buffer_bytes));
    } else {
      continue_with(foreign(codec, std::move(text.stream)));
    }
  }
  const std::string_view head = text.stream->head();
  refuse_other_kinds(head);
  if (head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff")) {
    continue_with(
        decode_utf16(std::move(text.stream), head[0] == '\xff' ? std::endian::little : std::endian::big));
  } else if (options.named_compressed && text.is_plain) {
    refuse_damaged_header(head);
  }
  if (options.has_lines && ReturnsAsFeeds::suits(text.stream->head()))
    continue_with(std::make_unique<ReturnsAsFeeds>(std::move(text.stream)));
  return text;
}

}  // namespace tokenloom
