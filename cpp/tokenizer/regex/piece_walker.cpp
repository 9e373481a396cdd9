#include "tokenizer/regex/piece_walker.hpp"

#include "simd/dispatch.hpp"

namespace tokenloom::regex {

static_assert(Pretokenizer::Pieces::kPadding >= simd::kBlock);

void PieceWalker::gather_starts(const char* marks, size_t blocks) {
  simd::dispatch([&](auto cpu) TOKENLOOM_INLINE {
    for (size_t block = 0; block < blocks; ++block)
      starts_[block] = cpu.high_bits(marks + block * simd::kBlock);
  });
}

}  // namespace tokenloom::regex
