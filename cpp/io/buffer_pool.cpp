#include "io/buffer_pool.hpp"

#include <utility>

namespace tokenloom {

std::shared_ptr<Buffer<char>> BufferPool::take() {
  auto buffer = std::make_unique<Buffer<char>>();
  {
    const std::lock_guard lock(mutex_);
    if (!idle_.empty()) {
      *buffer = std::move(idle_.back());
      idle_.pop_back();
    }
  }
  buffer->spare(kBlockBytes);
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
