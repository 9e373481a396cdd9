#include "io/zstd_stream.hpp"

#include <array>
#include <atomic>
#include <cstdlib>
#include <optional>
#include <utility>

#include "base/interruption.hpp"
#include "io/buffer_pool.hpp"
#include "io/expansion.hpp"
#include "io/shared_library.hpp"
#include "tokenloom/buffer.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

// The layout of both ZSTD_inBuffer and ZSTD_outBuffer.
struct Cursor {
  char* data;
  size_t size;
  size_t position;
};

// ZSTD_customMem. A decoder reads its history at random, which is faster on huge pages.
struct Allocator {
  void* (*allocate)(void*, size_t) = [](void* /*state*/, size_t bytes) {
    return bytes < kBlockBytes ? std::malloc(bytes) : allocate_huge_pages(bytes);
  };
  void (*free)(void*, void*) = [](void* /*state*/, void* memory) { std::free(memory); };
  void* state = nullptr;
};

// Calls of libzstd 1.4 and later, which most systems have without its headers.
struct Library {
  void* (*create)(Allocator);
  size_t (*destroy)(void*);
  size_t (*reset)(void*, int);
  size_t (*size_of)(const void*);
  size_t (*set_parameter)(void*, int, int);
  size_t (*decompress)(void*, Cursor* out, Cursor* in);
  size_t (*decompress_whole)(void*, void* out, size_t, const void* in, size_t);
  unsigned (*is_error)(size_t);
  const char* (*error_name)(size_t);
};

std::optional<Library> load(const char* name) {
  const SharedLibrary shared(name);
  Library zstd{};
  if (shared.find(zstd.create, "ZSTD_createDCtx_advanced") && shared.find(zstd.destroy, "ZSTD_freeDCtx") &&
      shared.find(zstd.reset, "ZSTD_DCtx_reset") && shared.find(zstd.size_of, "ZSTD_sizeof_DCtx") &&
      shared.find(zstd.set_parameter, "ZSTD_DCtx_setParameter") &&
      shared.find(zstd.decompress, "ZSTD_decompressStream") &&
      shared.find(zstd.decompress_whole, "ZSTD_decompressDCtx") &&
      shared.find(zstd.is_error, "ZSTD_isError") && shared.find(zstd.error_name, "ZSTD_getErrorName")) {
    return zstd;
  }
  return std::nullopt;
}

const std::optional<Library>& library() {
  static const std::optional<Library> loaded = []() -> std::optional<Library> {
    if (const char* name = std::getenv("TOKENLOOM_LIBZSTD")) return *name != '\0' ? load(name) : std::nullopt;
    for (const char* name :
         {"libzstd.so.1", "/opt/homebrew/lib/libzstd.1.dylib", "/usr/local/lib/libzstd.1.dylib"}) {
      if (auto zstd = load(name)) return zstd;
    }
    return std::nullopt;
  }();
  return loaded;
}

// A few decoders wait here between files, since a new one spends a third of a small file's time on the page
// faults of its history. Each slot is taken and filled atomically, so a fork cannot leave it locked.
std::array<std::atomic<void*>, 4> idle_contexts;
constexpr size_t kLargestIdleContext = 10 << 20;

void* take_context() {
  for (std::atomic<void*>& slot : idle_contexts) {
    if (void* context = slot.exchange(nullptr)) return context;
  }
  return library()->create({});
}

void give_back(void* context) {
  constexpr int kResetSession = 1;
  const Library& zstd = *library();
  if (zstd.size_of(context) <= kLargestIdleContext &&
      zstd.is_error(zstd.reset(context, kResetSession)) == 0) {
    for (std::atomic<void*>& slot : idle_contexts) {
      void* empty = nullptr;
      if (slot.compare_exchange_strong(empty, context)) return;
    }
  }
  zstd.destroy(context);
}

class ZstdStream : public ByteStream {
 public:
  ZstdStream(std::unique_ptr<ByteStream> source, size_t buffer_bytes)
      : zstd_(*library()), source_(std::move(source)), context_(take_context(), give_back) {
    if (!context_) throw std::bad_alloc();
    // Dumps made with --long=31 are common. The window grows only as large as a frame asks for.
    constexpr int kWindowLogMax = 100;
    zstd_.set_parameter(context_.get(), kWindowLogMax, 31);
    in_.data = input_.spare(std::min(buffer_bytes, kLargestInput));
  }

  size_t read(std::span<char> destination) override {
    Cursor out{destination.data(), destination.size(), 0};
    while (true) {
      check_interruption();
      if (in_frame_ || in_.position < in_.size) {
        const size_t result = zstd_.decompress(context_.get(), &out, &in_);
        if (zstd_.is_error(result) != 0) {
          throw DataError(std::string("the zstd data is corrupt (") + zstd_.error_name(result) +
                          "); copy or download the file again");
        }
        in_frame_ = result != 0;
        check_window(out.position);
        if (out.position > 0) return out.position;
        if (in_.position < in_.size) continue;
      }
      in_ = {in_.data, source_->read({in_.data, input_.capacity()}), 0};
      stored_bytes_ += in_.size;
      if (in_.size > 0) continue;
      if (in_frame_)
        throw DataError("the zstd data ends early, so the file is truncated; copy or download it again");
      return 0;
    }
  }

 private:
  static constexpr size_t kLargestInput = 256 << 10;

  // A window takes memory only as it fills, and small files that are piped through --long=31 declare 2 GiB.
  void check_window(size_t just_decoded) {
    frame_bytes_ += just_decoded;
    if (expands_too_far(stored_bytes_, std::min<uint64_t>(frame_bytes_, zstd_.size_of(context_.get())))) {
      throw DataError("the zstd data expands more than " + std::to_string(kMostExpansion) +
                      " times into a window of over " + std::to_string(kHeldFreelyBytes >> 20) +
                      " MiB, which is past the limit; compress it again without --long");
    }
    if (!in_frame_) frame_bytes_ = 0;
  }

  const Library& zstd_;
  std::unique_ptr<ByteStream> source_;
  std::unique_ptr<void, void (*)(void*)> context_;
  Buffer<char> input_;
  Cursor in_{};
  bool in_frame_ = false;
  uint64_t stored_bytes_ = 0;
  uint64_t frame_bytes_ = 0;  // Decoded so far.
};

}  // namespace

bool has_native_zstd() { return library().has_value(); }

std::unique_ptr<ByteStream> decode_zstd(std::unique_ptr<ByteStream> compressed, size_t buffer_bytes) {
  return std::make_unique<ZstdStream>(std::move(compressed), buffer_bytes);
}

bool decompress_zstd(std::string_view compressed, std::span<char> out) {
  const std::unique_ptr<void, void (*)(void*)> context(take_context(), give_back);
  if (!context) throw std::bad_alloc();
  return library()->decompress_whole(context.get(), out.data(), out.size(), compressed.data(),
                                     compressed.size()) == out.size();
}

}  // namespace tokenloom
