#pragma once

#include <initializer_list>
#include <memory>
#include <vector>

#include "chat/jinja/value.hpp"
#include "tokenloom/buffer.hpp"

namespace tokenloom::jinja {

// Templates come with downloaded tokenizers, so what one may spend on a record is limited.
struct Limits {
  static constexpr int kDepth = 600;  // Of expressions, calls and values inside one another.

  static Limits for_record(size_t bytes);

  int64_t steps;  // One for each operation, and for each few bytes that it reads.
  size_t text_bytes;
  size_t memory_bytes;
};

// Holds the values of one rendering, and counts its work. Passing a limit throws DataError.
class Heap {
 public:
  explicit Heap(Limits limits = Limits::for_record(0)) { reset(limits); }

  // Frees every value.
  void reset(Limits limits);
  // For another rendering of the same values, perhaps after one that failed.
  void restart();

  void spend(size_t steps) {
    steps_left_ -= static_cast<int64_t>(steps);
    if (steps_left_ < 0) refuse("steps", limits_.steps);
  }

  // Guards a recursion.
  class Nested {
   public:
    explicit Nested(Heap& heap) : heap_(heap) {
      heap.spend(1);
      if (++heap.depth_ > Limits::kDepth) refuse("levels of nesting", Limits::kDepth);
    }
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() { --heap_.depth_; }

   private:
    Heap& heap_;
  };

  template <typename T>
  T* allocate(size_t count = 1) {
    const size_t bytes = (count * sizeof(T) + 7) & ~size_t{7};
    if (bytes > static_cast<size_t>(end_ - next_)) grow(bytes);
    return reinterpret_cast<T*>(std::exchange(next_, next_ + bytes));
  }

  template <typename T>
  void push(Array<T>& array, T item) {
    if (array.size == array.capacity) {
      array.capacity = std::max(4U, 2 * array.capacity);
      T* moved = allocate<T>(array.capacity);
      std::uninitialized_copy_n(array.items, array.size, moved);
      array.items = moved;
    }
    std::construct_at(array.items + array.size++, item);
  }

  Value list(std::span<const Value> items = {}, Kind kind = Kind::kList);
  Value tuple(std::initializer_list<Value> items, Kind kind = Kind::kTuple) { return list(items, kind); }
  Value dict(Kind kind = Kind::kDict);

  // `bytes` must outlive the value.
  Value text(std::string_view bytes, Origin origin = kFromTemplate) {
    return wrap({bytes.data(), check_size(bytes.size()), origin});
  }
  Value copy(std::string_view bytes, Origin origin = kFromTemplate);
  Value sum(Value left, Value right) {
    return wrap(
        {nullptr, check_size(size_t{left.text->size} + right.text->size), 0, {}, left.text, right.text});
  }
  Value slice(Value text, size_t begin, size_t end);
  std::string_view view(Value text) {
    if (text.text->left != nullptr) flatten(*text.text);
    return bytes_of(*text.text);
  }
  // As view(), for a caller that will read all of it.
  std::string_view scan(Value text) {
    spend(text.text->size / 8);
    return view(text);
  }

  // Texts are built on one stack: begin(), some writes, take().
  struct Mark {
    size_t bytes;
    size_t stretches;
    size_t floor;
  };
  Mark begin() { return {bytes_.size(), stretches_.size(), std::exchange(floor_, stretches_.size())}; }
  void write(std::string_view bytes, Origin origin = kFromTemplate) {
    if (bytes.empty() && origin == kFromTemplate) return;
    const uint32_t end = check_size(bytes_.size() + bytes.size());
    bytes_.append(bytes);
    if (stretches_.size() > floor_ && stretches_.end()[-1].origin == origin) {
      stretches_.end()[-1].end = end;
    } else {
      check_size(stretches_.size());
      stretches_.push_back({end, origin});
    }
  }
  void write(const Text& text) {
    if (text.left == nullptr && text.stretches.empty()) return write(bytes_of(text), text.origin);
    write_parts(text);
  }
  Value take(Mark mark);

  // Calls `visit(bytes, origin)` for each stretch.
  template <typename Visit>
  void each_stretch(Value text, const Visit& visit) {
    const std::string_view bytes = scan(text);
    if (text.text->stretches.empty()) return visit(bytes, text.text->origin);
    spend(text.text->stretches.size());
    size_t begin = 0;
    for (const Stretch stretch : text.text->stretches) {
      visit(bytes.substr(begin, stretch.end - begin), stretch.origin);
      begin = stretch.end;
    }
  }

 private:
  [[noreturn]] static void refuse(const char* what, uint64_t limit);
  uint32_t check_size(size_t size) const {
    if (size > limits_.text_bytes) refuse("bytes of text", limits_.text_bytes);
    return static_cast<uint32_t>(size);
  }
  Value wrap(const Text& text) {
    Value value = Value::of(Kind::kText);
    value.text = std::construct_at(allocate<Text>(), text);
    return value;
  }
  void grow(size_t bytes);
  void flatten(Text& text);
  void write_parts(const Text& text);

  Limits limits_{};
  int64_t steps_left_ = 0;
  int depth_ = 0;

  std::vector<Buffer<char>> blocks_;
  size_t allocated_ = 0;
  char* next_ = nullptr;
  char* end_ = nullptr;

  Buffer<char> bytes_;
  Buffer<Stretch> stretches_;
  size_t floor_ = 0;  // Stretches before this belong to a text that was begun earlier.
  std::vector<const Text*> unwritten_;
};

}  // namespace tokenloom::jinja
