#pragma once

#include <memory>

#include "tokenloom/buffer.hpp"

namespace tokenloom {

constexpr size_t kSmallestBlockBytes = 16 << 10;
constexpr size_t kBlockBytes = 2 << 20;  // The largest: one huge page.

// As std::malloc, on huge pages where they can be had.
void* allocate_huge_pages(size_t bytes);

// One reader's access to the buffers that all readers of the process recycle, since a fresh buffer costs more
// in page faults than filling it does. Thread-safe. It lives in a shared_ptr, for as long as any of its
// buffers, and when the last BufferPool goes, the idle buffers go back to the system.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  // Blocks get the largest size that is within `budget_bytes`: a power of two between the two above.
  explicit BufferPool(size_t budget_bytes = kBlockBytes);
  BufferPool(const BufferPool&) = delete;
  BufferPool& operator=(const BufferPool&) = delete;
  ~BufferPool();

  size_t block_bytes() const { return block_bytes_; }
  // An empty buffer with room for a block. It is recycled when dropped, unless it has grown.
  std::shared_ptr<Buffer<char>> take();
  // An empty buffer with room for just `size` bytes.
  std::shared_ptr<Buffer<char>> take_exactly(size_t size);

 private:
  std::shared_ptr<Buffer<char>> share(Buffer<char> buffer);

  size_t block_bytes_;
};

}  // namespace tokenloom
