#include "tokenloom/batch.hpp"

#include <algorithm>
#include <mutex>
#include <new>

#include "batching/array_pool.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

// JAX and PyTorch take an array without a copy when it is aligned so.
constexpr std::align_val_t kAlignment{64};
constexpr size_t kShelfBytes = 96 << 20;

struct Free {
  void operator()(void* data) const { ::operator delete(data, kAlignment); }
};

}  // namespace

const int64_t* Batch::operator[](std::string_view name) const {
  const auto found = std::ranges::find(arrays, name, &BatchArray::name);
  if (found == arrays.end()) throw Error("the batch has no array named " + std::string(name));
  return static_cast<const int64_t*>(found->data.get());
}

size_t Batch::bytes() const {
  size_t total = records.size();
  for (const auto& [name, values] : kept) total += values.size();
  for (const BatchArray& array : arrays) {
    size_t size = array.item_bytes;
    for (const size_t extent : array.shape) size *= extent;
    total += size;
  }
  return total;
}

struct ArrayPool::Shelf {
  struct Spare {
    std::unique_ptr<void, Free> data;
    size_t bytes;
  };

  // The most recent one, which is the likeliest to be in the CPU's cache.
  void* take(size_t bytes) {
    const std::lock_guard lock(mutex);
    const auto found =
        std::find_if(spares.rbegin(), spares.rend(), [&](auto& spare) { return spare.bytes == bytes; });
    if (found == spares.rend()) return ::operator new(bytes, kAlignment);
    void* data = found->data.release();
    spares.erase(std::next(found).base());
    held -= bytes;
    return data;
  }

  void put(Spare spare) {
    // A forked child may have inherited the mutex locked, so this never waits.
    const std::unique_lock lock(mutex, std::try_to_lock);
    if (!lock || held > kShelfBytes) return;
    held += spare.bytes;
    spares.push_back(std::move(spare));
  }

  std::mutex mutex;
  std::vector<Spare> spares;
  size_t held = 0;
};

std::shared_ptr<ArrayPool::Shelf> ArrayPool::make_shelf() { return std::make_shared<Shelf>(); }

int64_t* ArrayPool::add(Batch& batch, std::string_view name, size_t rows, size_t columns) const {
  const size_t bytes = rows * columns * sizeof(int64_t);
  std::shared_ptr<void> data(shelf_->take(bytes), [shelf = std::weak_ptr(shelf_), bytes](void* released) {
    Shelf::Spare spare{std::unique_ptr<void, Free>(released), bytes};
    if (const auto owner = shelf.lock()) owner->put(std::move(spare));
  });
  batch.arrays.push_back({name, std::move(data), sizeof(int64_t), {rows, columns}});
  return static_cast<int64_t*>(batch.arrays.back().data.get());
}

int64_t* ArrayPool::add_zeros(Batch& batch, std::string_view name, size_t rows, size_t columns) const {
  int64_t* array = add(batch, name, rows, columns);
  std::fill_n(array, rows * columns, 0);
  return array;
}

}  // namespace tokenloom
