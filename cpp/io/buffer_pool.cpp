#include "io/buffer_pool.hpp"

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <bit>
#include <utility>

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace tokenloom {
namespace {

constexpr size_t kMostIdleBytes = 256 << 20;
constexpr size_t kBlockSizes = std::bit_width(kBlockBytes / kSmallestBlockBytes);

// Idle buffers wait on one shelf for each size. No lock guards them, so a fork cannot leave one held.
using Shelf = std::array<std::atomic<Buffer<char>*>, 256>;
std::array<Shelf, kBlockSizes> shelves;
std::atomic<size_t> idle_bytes;
std::atomic<size_t> live_pools;

Shelf& shelf_for(size_t block_bytes) { return shelves[std::countr_zero(block_bytes / kSmallestBlockBytes)]; }

// Null if the shelf is empty.
std::unique_ptr<Buffer<char>> take_idle(Shelf& shelf) {
  for (std::atomic<Buffer<char>*>& slot : shelf) {
    if (slot.load(std::memory_order_relaxed) == nullptr) continue;
    if (std::unique_ptr<Buffer<char>> buffer{slot.exchange(nullptr)}) {
      idle_bytes -= buffer->capacity();
      return buffer;
    }
  }
  return nullptr;
}

void shelve_or_free(Buffer<char>* buffer) {
  const size_t bytes = buffer->capacity();
  buffer->clear();
  if (idle_bytes.fetch_add(bytes) + bytes <= kMostIdleBytes) {
    for (std::atomic<Buffer<char>*>& slot : shelf_for(bytes)) {
      Buffer<char>* empty = nullptr;
      if (slot.load(std::memory_order_relaxed) == nullptr && slot.compare_exchange_strong(empty, buffer))
        return;
    }
  }
  idle_bytes -= bytes;
  delete buffer;
}

void free_idle() {
  [[maybe_unused]] const size_t freed = idle_bytes;
  for (Shelf& shelf : shelves) {
    while (freed > 0 && take_idle(shelf)) {
    }
  }
#ifdef __GLIBC__
  if (freed >= 8 * kBlockBytes) malloc_trim(0);  // Otherwise glibc keeps what lies between other allocations.
#endif
}

Buffer<char> allocate(size_t bytes) {
  void* memory = bytes == kBlockBytes ? allocate_huge_pages(bytes) : std::malloc(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return {static_cast<char*>(memory), bytes};
}

}  // namespace

void* allocate_huge_pages(size_t bytes) {
  void* memory = nullptr;
  if (posix_memalign(&memory, kBlockBytes, bytes) != 0) return nullptr;
#ifdef MADV_HUGEPAGE
  madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

BufferPool::BufferPool(size_t budget_bytes)
    : block_bytes_(std::bit_floor(std::clamp(budget_bytes, kSmallestBlockBytes, kBlockBytes))) {
  ++live_pools;
}

BufferPool::~BufferPool() {
  if (--live_pools == 0) free_idle();
}

std::shared_ptr<Buffer<char>> BufferPool::take() {
  const std::unique_ptr<Buffer<char>> idle = take_idle(shelf_for(block_bytes_));
  return share(idle ? std::move(*idle) : allocate(block_bytes_));
}

std::shared_ptr<Buffer<char>> BufferPool::take_exactly(size_t size) { return share(allocate(size)); }

std::shared_ptr<Buffer<char>> BufferPool::share(Buffer<char> buffer) {
  const auto give_back = [pool = shared_from_this()](Buffer<char>* dropped) {
    if (dropped->capacity() == pool->block_bytes_) {
      shelve_or_free(dropped);
    } else {
      delete dropped;
    }
  };
  return {new Buffer<char>(std::move(buffer)), give_back};
}

}  // namespace tokenloom
