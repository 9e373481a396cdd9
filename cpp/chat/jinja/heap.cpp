#include "chat/jinja/heap.hpp"

#include <algorithm>

namespace tokenloom::jinja {
namespace {

constexpr size_t kBlockBytes = 128 << 10;
constexpr size_t kMiB = 1 << 20;

}  // namespace

Limits Limits::for_record(size_t bytes) {
  return {static_cast<int64_t>(std::min<size_t>(5'000'000 + 1000 * bytes, 500'000'000)),
          std::min(kMiB + 64 * bytes, 1024 * kMiB), std::min(64 * kMiB + 1024 * bytes, 2048 * kMiB)};
}

void Heap::reset(Limits limits) {
  limits_ = limits;
  blocks_.resize(1);
  next_ = blocks_[0].spare(kBlockBytes);
  end_ = next_ + kBlockBytes;
  allocated_ = kBlockBytes;
  steps_left_ = limits.steps;
  restart();
}

void Heap::restart() {
  depth_ = 0;
  floor_ = 0;
  bytes_.clear();
  stretches_.clear();
  unwritten_.clear();
}

void Heap::refuse(const char* what, uint64_t limit) {
  throw DataError("the chat template passes the limit of " + std::to_string(limit) + " " + what +
                  " for this conversation: mend the template, or give another as `chat_template`");
}

void Heap::grow(size_t bytes) {
  bytes = std::max(bytes, kBlockBytes);
  allocated_ += bytes;
  if (allocated_ > limits_.memory_bytes) refuse("bytes of memory", limits_.memory_bytes);
  next_ = blocks_.emplace_back().spare(bytes);
  end_ = next_ + bytes;
}

Value Heap::list(std::span<const Value> items, Kind kind) {
  const auto size = static_cast<uint32_t>(items.size());
  Value value = Value::of(kind);
  value.list = std::construct_at(allocate<Array<Value>>(), Array<Value>{allocate<Value>(size), size, size});
  std::uninitialized_copy(items.begin(), items.end(), value.list->items);
  return value;
}

Value Heap::dict(Kind kind) {
  Value value = Value::of(kind);
  value.dict = std::construct_at(allocate<Array<Entry>>());
  return value;
}

Value Heap::copy(std::string_view bytes, Origin origin) {
  char* kept = allocate<char>(bytes.size());
  std::ranges::copy(bytes, kept);
  return text({kept, bytes.size()}, origin);
}

Value Heap::slice(Value whole, size_t begin, size_t end) {
  const std::string_view bytes = view(whole);
  if (end - begin == bytes.size()) return whole;
  Value part = text(bytes.substr(begin, end - begin), whole.text->origin);
  part.is_markup = whole.is_markup;
  const std::span<const Stretch> all = whole.text->stretches;
  if (all.empty()) return part;

  // From the stretch that holds the first byte to the one that holds the last.
  const auto last = std::ranges::lower_bound(all, end, {}, &Stretch::end);
  const auto first = std::min(last, std::ranges::upper_bound(all, begin, {}, &Stretch::end));
  const auto count = static_cast<size_t>(last - first + 1);
  auto* kept = allocate<Stretch>(count);
  std::transform(first, last + 1, kept, [&](Stretch stretch) {
    return Stretch{static_cast<uint32_t>(std::min<size_t>(stretch.end, end) - begin), stretch.origin};
  });
  part.text->stretches = {kept, count};
  return part;
}

Value Heap::take(Mark mark) {
  const size_t count = stretches_.size() - mark.stretches;
  const Stretch* first = stretches_.data() + mark.stretches;
  const Value value = copy({bytes_.data() + mark.bytes, bytes_.size() - mark.bytes},
                           count == 1 ? first->origin : kFromTemplate);
  if (count > 1) {
    auto* kept = allocate<Stretch>(count);
    std::transform(first, first + count, kept, [&](Stretch stretch) {
      return Stretch{static_cast<uint32_t>(stretch.end - mark.bytes), stretch.origin};
    });
    value.text->stretches = {kept, count};
  }
  bytes_.resize(mark.bytes);
  stretches_.resize(mark.stretches);
  floor_ = mark.floor;
  return value;
}

void Heap::flatten(Text& text) {
  const Mark mark = begin();
  write_parts(text);
  text = *take(mark).text;
}

void Heap::write_parts(const Text& text) {
  // No recursion: a text that grew in a loop is as deep as the loop was long.
  for (const Text* part = &text;;) {
    for (; part->left != nullptr; part = part->left) unwritten_.push_back(part->right);
    spend(1 + part->stretches.size());
    if (part->stretches.empty()) write(bytes_of(*part), part->origin);
    size_t begin = 0;
    for (const Stretch stretch : part->stretches) {
      write({part->data + begin, stretch.end - begin}, stretch.origin);
      begin = stretch.end;
    }
    if (unwritten_.empty()) return;
    part = unwritten_.back();
    unwritten_.pop_back();
  }
}

}  // namespace tokenloom::jinja
