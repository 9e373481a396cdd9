#pragma once

#include <algorithm>

#include "tokenizer/regex/pretokenizer.hpp"
#include "tokenizer/split/chunk.hpp"

namespace tokenloom::regex {

// Hands a text's pieces on a chunk at a time, as a word cache takes them. One thread's.
class PieceWalker {
 public:
  explicit PieceWalker(const Pretokenizer& pretokenizer) : pretokenizer_(pretokenizer) {}

  // Loads `chunk` and calls `on_chunk(starts, size)` for its first `size` bytes, or `on_long(piece)` for a
  // piece that does not fit.
  template <typename OnChunk, typename OnLong>
  void walk(std::string_view whole, Chunk& chunk, const OnChunk& on_chunk, const OnLong& on_long) {
    auto [text, marks] = pretokenizer_.split(whole, scratch_);
    while (!text.empty()) {
      const bool is_last = chunk.load(text) == text.size();
      gather_starts(marks, chunk.blocks());
      size_t size = is_last ? chunk.size() : previous_bit(starts_, chunk.size());
      if (size == 0) {
        size = std::find(marks + 1, marks + text.size(), Pretokenizer::Pieces::kStart) - marks;
        on_long(text.substr(0, size));
      } else {
        on_chunk(starts_, size);
      }
      text.remove_prefix(size);
      marks += size;
    }
    scratch_.trim();
  }

 private:
  void gather_starts(const char* marks, size_t blocks);

  const Pretokenizer& pretokenizer_;
  Pretokenizer::Scratch scratch_;
  Chunk::Masks starts_{};
};

}  // namespace tokenloom::regex
