#include "io/gzip_stream.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <string>
#include <utility>

#include "base/interruption.hpp"
#include "io/shared_library.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

// The layout of ISA-L 2's inflate_state, as far as it is used here.
struct State {
  char* out;
  uint32_t out_left;
  uint32_t out_total;
  const char* in;
  uint64_t bits;
  uint32_t in_left;
  int32_t bit_count;
  std::array<uint16_t, 2 * 4096 + 1264 + 1024 + 80> huffman_tables;
  int32_t stage;
  uint32_t dictionary_bytes;
  uint32_t is_last_block;
  uint32_t wrapper;
  std::array<char, 96 << 10> rest;  // It needs about 65 KiB.
};
constexpr int32_t kFinished = 5;
constexpr uint32_t kGzipWrapper = 1;

struct Isal {
  void (*start)(State*);
  int (*inflate)(State*);

  void start_member(State& state) const {
    start(&state);
    state.wrapper = kGzipWrapper;
  }

  // Moves both spans past what it used. Returns 0, or what is wrong.
  int step(State& state, std::string_view& in, std::span<char>& out) const {
    const auto room = static_cast<uint32_t>(std::min<size_t>(out.size(), 1 << 30));
    state.in = in.data();
    state.in_left = static_cast<uint32_t>(in.size());
    state.out = out.data();
    state.out_left = room;
    const int result = inflate(&state);
    in.remove_prefix(in.size() - state.in_left);
    out = out.subspan(room - state.out_left);
    return result;
  }

  // A release with another layout would not take the gzip header, or not show its end.
  bool works() const {
    using namespace std::string_view_literals;
    std::string_view in = "\x1f\x8b\x08\0\0\0\0\0\0\xff\x4b\x04\0\x43\xbe\xb7\xe8\x01\0\0\0next"sv;
    std::array<char, 4> text{};
    std::span<char> out = text;
    const auto state = std::make_unique<State>();
    start_member(*state);
    return step(*state, in, out) == 0 && state->stage == kFinished && in == "next" &&
           text == std::array<char, 4>{'a'};
  }
};

std::atomic<const Isal*> loaded_isal = nullptr;

class GzipStream : public ByteStream {
 public:
  GzipStream(std::unique_ptr<ByteStream> source, size_t buffer_bytes) : source_(std::move(source)) {
    input_.resize(std::clamp(buffer_bytes, kLongestHeader, kLargestInput));
  }

  size_t read(std::span<char> destination) override {
    std::span<char> out = destination;
    while (out.size() == destination.size()) {
      check_interruption();
      if (fault_ != 0) {
        throw DataError("the gzip data is corrupt (" + std::string(name_of(fault_)) +
                        "); copy or download the file again");
      }
      if (!in_member_ && !start_member()) return 0;
      const bool is_starved = in_.empty() && !refill();
      fault_ = isal_.step(*state_, in_, out);
      in_member_ = state_->stage != kFinished;
      if (is_starved && in_member_ && fault_ == 0 && out.size() == destination.size())
        throw DataError("the gzip data ends early, so the file is truncated; copy or download it again");
    }
    return destination.size() - out.size();
  }

 private:
  static constexpr size_t kLargestInput = 256 << 10;
  static constexpr size_t kLongestHeader = 16 << 10;

  static std::string_view name_of(int fault) {
    constexpr int kBadWrapper = -4, kBadChecksum = -6;
    return fault == kBadChecksum  ? "its checksum differs"
           : fault <= kBadWrapper ? "a header is wrong"
                                  : "a block is wrong";
  }

  // Keeps what is unused. Returns false at the end of the source.
  bool refill() {
    if (!in_.empty()) std::memmove(input_.data(), in_.data(), in_.size());
    in_ = {input_.data(), in_.size()};
    const size_t got = source_->read({input_.data() + in_.size(), input_.size() - in_.size()});
    in_ = {input_.data(), in_.size() + got};
    return got > 0;
  }

  bool start_member() {
    // Archivers pad with zeros. And some releases of ISA-L misread a header that comes in two pieces.
    do {
      in_.remove_prefix(std::min(in_.size(), in_.find_first_not_of('\0')));
    } while (in_.size() < kLongestHeader && refill());
    if (in_.empty()) return false;
    isal_.start_member(*state_);
    return in_member_ = true;
  }

  const Isal& isal_ = *loaded_isal;
  std::unique_ptr<ByteStream> source_;
  std::unique_ptr<State> state_ = std::make_unique<State>();
  Buffer<char> input_;
  std::string_view in_;
  bool in_member_ = false;
  int fault_ = 0;  // It waits until the text before it has been read.
};

}  // namespace

void load_isal(const char* path) {
  static const Isal* const loaded = [path]() -> const Isal* {
    static Isal isal{};
    const SharedLibrary shared(path);
    const bool is_there =
        shared.find(isal.start, "isal_inflate_init") && shared.find(isal.inflate, "isal_inflate");
    return is_there && isal.works() ? &isal : nullptr;
  }();
  loaded_isal = loaded;
}

bool has_native_gzip() { return loaded_isal != nullptr; }

std::unique_ptr<ByteStream> decode_gzip(std::unique_ptr<ByteStream> compressed, size_t buffer_bytes) {
  return std::make_unique<GzipStream>(std::move(compressed), buffer_bytes);
}

}  // namespace tokenloom
