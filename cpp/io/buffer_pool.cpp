#include "io/buffer_pool.hpp"

#include <sys/mman.h>

#include <utility>

namespace tokenloom {
namespace {

Buffer<char> allocate_block() {
  void* memory = std::aligned_alloc(kBlockBytes, kBlockBytes);
  if (memory == nullptr) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  madvise(memory, kBlockBytes, MADV_HUGEPAGE);
#endif
  return {static_cast<char*>(memory), kBlockBytes};
}

}  // namespace

std::shared_ptr<Buffer<char>> BufferPool::take() {
  auto buffer = std::make_unique<Buffer<char>>();
  {
    const std::lock_guard lock(mutex_);
    if (!idle_.empty()) {
      *buffer = std::move(idle_.back());
      idle_.pop_back();
    }
  }
  if (buffer->capacity() == 0) *buffer = allocate_block();
  const auto give_back = [pool = shared_from_this()](Buffer<char>* dropped) {
    const std::unique_ptr<Buffer<char>> owner(dropped);
    if (dropped->capacity() != kBlockBytes) return;
    dropped->clear();
    const std::lock_guard lock(pool->mutex_);
    pool->idle_.push_back(std::move(*dropped));
  };
  return {buffer.release(), give_back};
}

}  // namespace tokenloom
