#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "tokenloom/buffer.hpp"

namespace tokenloom {

constexpr size_t kBlockBytes = 2 << 20;  // One huge page.

// Recycles the buffers of blocks: a fresh one costs more in page faults than filling it does.
// Thread-safe. It lives in a shared_ptr, for as long as any of its buffers.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  // An empty buffer with room for kBlockBytes. It comes back when dropped, unless it has grown.
  std::shared_ptr<Buffer<char>> take();

 private:
  std::mutex mutex_;
  std::vector<Buffer<char>> idle_;
};

}  // namespace tokenloom
