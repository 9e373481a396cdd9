#pragma once

#include <cstddef>

#include "tokenizer/split/chunk.hpp"
#include "tokenizer/split/pattern.hpp"
#include "tokenizer/split/rules.hpp"

namespace tokenloom {

// Finds where pretokens start, 64 bytes or more at a time. One thread's.
class Splitter {
 public:
  explicit Splitter(const SplitPattern& pattern);

  // A bit for each pretoken of the chunk, taken as a whole text. The caller may add more.
  Chunk::Masks& split(const Chunk& chunk);

  // If the text goes on, the last pretokens may change. This is where those start, which may be 0.
  size_t settled_size(const Chunk& chunk) const;

 private:
  void classify(const Chunk& chunk);
  template <SplitPattern::Family Family>
  void apply_rules(size_t blocks);
  std::span<const uint16_t> list(const Chunk::Masks& masks, size_t blocks);
  void add_contractions(const Chunk& chunk);
  void resolve_doubts(const Chunk& chunk);

  SplitPattern pattern_;
  simd::AsciiTable ascii_classes_{};
  alignas(64) Chunk::PerByte<uint8_t> wide_classes_{};
  alignas(64) split_rules::Planes planes_{};
  alignas(64) split_rules::Marks marks_{};
  Chunk::PerByte<uint16_t> places_{};
};

}  // namespace tokenloom
