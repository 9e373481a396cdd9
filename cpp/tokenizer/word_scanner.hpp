#pragma once

#include <span>
#include <string_view>

#include "base/buffer.hpp"
#include "simd/dispatch.hpp"
#include "tokenizer/cache/word_cache.hpp"
#include "tokenizer/scan.hpp"

namespace tokenloom {

// Cuts a text into words, in the form that a WordCache takes them.
class WordScanner {
 public:
  // `starts(bytes, previous_bytes)` marks the bytes that start a word. Calls `on_words(base, bounds)` and,
  // for a word too long for that, `on_long_word(word)`, in the text's order.
  template <typename Starts, typename OnWords, typename OnLongWord>
  void scan(std::string_view prefix, std::string_view text, const Starts& starts, const OnWords& on_words,
            const OnLongWord& on_long_word) {
    copy_.clear();
    copy_.spare(1 + prefix.size() + text.size() + WordCache::kPadding);
    copy_.push_back('\0');
    copy_.append(prefix);
    copy_.append(text);
    std::memset(copy_.end(), 0, WordCache::kPadding);

    uint16_t* const bounds = bounds_.spare(kWindow + 2 * simd::kBlock);
    for (const char *at = copy_.data() + 1, *end = copy_.end(); at != end;) {
      const size_t size = std::min<size_t>(end - at, kWindow);
      uint16_t* last = list_starts(at, size, starts, bounds);
      if (at + size == end) *last++ = static_cast<uint16_t>(size);
      if (last - bounds > 1) {
        on_words(at, std::span<const uint16_t>(bounds, last));
        at += last[-1];
        continue;
      }
      const char* word_end = at + size;
      while (word_end < end && starts_in(word_end, starts) == 0) word_end += simd::kBlock;
      if (word_end < end) word_end += std::countr_zero(starts_in(word_end, starts));
      word_end = std::min(word_end, end);
      on_long_word(std::string_view(at, word_end));
      at = word_end;
    }
    if (copy_.capacity() > kKeptBytes) copy_ = {};
  }

 private:
  static constexpr size_t kWindow = 16 << 10;
  static constexpr size_t kKeptBytes = 4 << 20;

  template <typename Starts>
  TOKENLOOM_INLINE static uint64_t starts_in(const char* block, const Starts& starts) {
    uint64_t mask = 0;
    for (size_t at = 0; at < simd::kBlock; at += byte_lanes::kCount) {
      const auto flags = starts(byte_lanes::load(block + at), byte_lanes::load(block + at - 1));
      mask |= uint64_t{byte_lanes::top_bits(flags)} << at;
    }
    return mask;
  }

  template <typename Starts>
  static uint16_t* list_starts(const char* text, size_t size, const Starts& starts, uint16_t* out) {
    simd::dispatch([&](auto cpu) TOKENLOOM_INLINE {
      uint16_t* next = out;
      for (size_t at = 0; at < size; at += simd::kBlock) {
        next = cpu.list_bits(starts_in(text + at, starts) | (at == 0), at, next);
      }
      out = next;
    });
    while (out[-1] >= size) --out;
    return out;
  }

  Buffer<char> copy_;
  Buffer<uint16_t> bounds_;
};

}  // namespace tokenloom
