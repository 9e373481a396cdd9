#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

namespace tokenloom {

// A vector that does not zero what it grows by, so hot loops can write past the end and then commit.
template <typename T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    swap(other);
    return *this;
  }
  // Takes over memory that std::free can release.
  Buffer(T* memory, size_t capacity) : data_(memory), capacity_(capacity) {}
  ~Buffer() { std::free(static_cast<void*>(data_)); }

  T* data() { return data_; }
  const T* data() const { return data_; }
  size_t size() const { return size_; }
  size_t capacity() const { return capacity_; }
  bool empty() const { return size_ == 0; }
  T& operator[](size_t index) { return data_[index]; }
  const T& operator[](size_t index) const { return data_[index]; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }

  // Makes room for `count` more items and returns the first; resize() then keeps those that were written.
  T* spare(size_t count) {
    if (capacity_ - size_ < count) reallocate(std::max(size_ + count, capacity_ + capacity_ / 2));
    return data_ + size_;
  }
  void resize(size_t size) {
    if (size > capacity_) spare(size - size_);
    size_ = size;
  }
  void clear() { size_ = 0; }
  void push_back(T item) {
    *spare(1) = item;
    ++size_;
  }
  void append(std::span<const T> items) {
    if (items.empty()) return;
    std::memcpy(spare(items.size()), items.data(), items.size_bytes());
    size_ += items.size();
  }

 private:
  void swap(Buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }
  [[gnu::noinline]] void reallocate(size_t capacity) {
    void* moved = std::realloc(static_cast<void*>(data_), capacity * sizeof(T));
    if (moved == nullptr) throw std::bad_alloc();
    data_ = static_cast<T*>(moved);
    capacity_ = capacity;
  }

  T* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

// Rows of different lengths in one allocation. Append to `values`, then call close_row().
template <typename T>
struct Ragged {
  Buffer<T> values;
  std::vector<uint64_t> offsets = {0};

  size_t size() const { return offsets.size() - 1; }
  std::span<const T> operator[](size_t row) const {
    return {values.data() + offsets[row], static_cast<size_t>(offsets[row + 1] - offsets[row])};
  }
  void close_row() { offsets.push_back(values.size()); }
  void clear() {
    values.clear();
    offsets.resize(1);
  }
};

}  // namespace tokenloom
