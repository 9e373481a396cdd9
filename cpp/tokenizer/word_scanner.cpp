#include "tokenizer/word_scanner.hpp"

#include "base/interruption.hpp"
#include "simd/dispatch.hpp"
#include "tokenizer/cache/word_cache.hpp"

namespace tokenloom {

std::string_view WordScanner::start(std::string_view prefix, std::string_view text) {
  copy_.clear();
  copy_.spare(1 + prefix.size() + text.size() + WordCache::kPadding);
  copy_.push_back('\0');
  copy_.append(prefix);
  copy_.append(text);
  std::fill_n(copy_.end(), WordCache::kPadding, '\0');
  return {copy_.data() + 1, copy_.end()};
}

std::span<const uint16_t> WordScanner::list_bounds(const char* from) {
  const size_t size = std::min<size_t>(copy_.end() - from, kWindow);
  if (size == kWindow) check_interruption();
  uint16_t* const bounds = bounds_.spare(kWindow + 2 * simd::kBlock);
  uint16_t* end = nullptr;
  simd::dispatch([&, from, size, cuts = cuts_](auto cpu) TOKENLOOM_INLINE {
    uint16_t* next = bounds;
    for (size_t at = 0; at < size; at += simd::kBlock) {
      next = cpu.list_bits(cpu.disjoint_pairs(from + at, cuts.left, cuts.right) | (at == 0), at, next);
    }
    end = next;
  });
  while (end[-1] >= size) --end;
  if (from + size == copy_.end()) *end++ = static_cast<uint16_t>(size);
  return {bounds, end};
}

const char* WordScanner::end_of_long_word(const char* from) const {
  const char* at = from + kWindow;
  while (at != copy_.end() &&
         (cuts_.left[CutTable::index_of(at[-1])] & cuts_.right[CutTable::index_of(*at)]) != 0) {
    ++at;
  }
  return at;
}

}  // namespace tokenloom
