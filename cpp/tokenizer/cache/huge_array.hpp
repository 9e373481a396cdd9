#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>

namespace tokenloom {

// Zeroed memory from the system, untouched until it is used, on huge pages where they can be had.
std::shared_ptr<void> map_huge_pages(size_t bytes);

// A table that is read at random, where ordinary pages would cost a TLB miss for most reads. Starts as zeros.
template <typename T>
class HugeArray {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  HugeArray() = default;
  explicit HugeArray(size_t size) : memory_(map_huge_pages(size * sizeof(T))), size_(size) {}
  HugeArray(HugeArray&&) noexcept = default;
  HugeArray& operator=(HugeArray&&) noexcept = default;

  size_t size() const { return size_; }
  T* data() { return static_cast<T*>(memory_.get()); }
  const T* data() const { return static_cast<const T*>(memory_.get()); }
  T& operator[](size_t index) { return data()[index]; }
  const T& operator[](size_t index) const { return data()[index]; }

 private:
  std::shared_ptr<void> memory_;
  size_t size_ = 0;
};

}  // namespace tokenloom
