#pragma once

#include <algorithm>
#include <span>
#include <string_view>

#include "simd/portable.hpp"
#include "tokenloom/buffer.hpp"

namespace tokenloom {

// A text is cut between two bytes if the `left` entry of the first and the `right` entry of the second have
// no bit in common. All bytes beyond ASCII share the last entries, which must have one.
struct CutTable {
  static constexpr size_t kWide = 0x7F;
  static size_t index_of(char byte) { return std::min<size_t>(static_cast<uint8_t>(byte), kWide); }

  simd::AsciiTable left{};
  simd::AsciiTable right{};
};

// Cuts a text into words, in the form that a WordCache takes them.
class WordScanner {
 public:
  explicit WordScanner(const CutTable& cuts) : cuts_(cuts) {}

  // Returns the padded copy in which the words will lie.
  std::string_view start(std::string_view prefix, std::string_view text);

  // Calls `on_words(base, bounds)` and, for a word too long for that, `on_long_word(word)`, in the text's
  // order.
  template <typename OnWords, typename OnLongWord>
  void scan(const OnWords& on_words, const OnLongWord& on_long_word) {
    for (const char* at = copy_.data() + 1; at != copy_.end();) {
      const std::span<const uint16_t> bounds = list_bounds(at);
      const char* const next = bounds.size() > 1 ? at + bounds.back() : end_of_long_word(at);
      if (bounds.size() > 1) {
        on_words(at, bounds);
      } else {
        on_long_word(std::string_view(at, next));
      }
      at = next;
    }
    if (copy_.capacity() > kKeptBytes) copy_ = {};
  }

 private:
  static constexpr size_t kWindow = 16 << 10;
  static constexpr size_t kKeptBytes = 4 << 20;

  std::span<const uint16_t> list_bounds(const char* from);
  const char* end_of_long_word(const char* from) const;

  const CutTable cuts_;
  Buffer<char> copy_;
  Buffer<uint16_t> bounds_;
};

}  // namespace tokenloom
