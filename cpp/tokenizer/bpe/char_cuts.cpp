#include "tokenizer/bpe/char_cuts.hpp"

#include <algorithm>
#include <bitset>

#include "simd/dispatch.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

constexpr char32_t kWide = 0x7F;
using Followers = std::bitset<kWide + 1>;

// Any grouping is exact. This one loses few cuts, even where a rare token such as ">▁</" joins a space.
int group_of(char32_t left, const Followers& followers) {
  if (left >= 'a' && left <= 'z') return 0;
  if (left >= 'A' && left <= 'Z') return 1;
  if (left >= '0' && left <= '9') return 2;
  if (left == ' ') return 3;
  if (left == kWide) return 4;
  if (followers[' ']) return 5;
  for (char32_t letter = 'a'; letter <= 'z'; ++letter) {
    if (followers[letter] || followers[letter - 'a' + 'A']) return 6;
  }
  return 7;
}

}  // namespace

CharCuts::CharCuts(const CharVocabulary& vocabulary, bool split_at_spaces) {
  std::array<Followers, kWide + 1> followers;
  followers[kWide][kWide] = true;  // These are left to the filter.
  for (const auto* tokens : {&vocabulary.symbols, &vocabulary.frozen}) {
    for (const auto& [text, id] : *tokens) {
      char32_t left = 0;
      for (size_t at = 0; at < text.size(); at += utf8::char_size(text[at])) {
        const char32_t right =
            text.substr(at).starts_with(kSpaceMark) ? ' ' : utf8::decode(&text[at]).code_point;
        if (at != 0) followers[std::min(left, kWide)][std::min(right, kWide)] = true;
        if (std::min(left, right) > kWide) {
          wide_pairs_.forbid_between(CutFilter::code_of(left), CutFilter::code_of(right));
        }
        left = right;
      }
    }
  }
  for (char32_t left = 0; left <= kWide; ++left) {
    group_[left] = static_cast<uint8_t>(1 << group_of(left, followers[left]));
    for (char32_t right = 0; right <= kWide; ++right)
      joins_[right] |= followers[left][right] ? group_[left] : 0;
  }
  if (split_at_spaces) joins_[' '] = 0;
}

void CharCuts::find(const Chunk& chunk, Chunk::Masks& cuts) const {
  simd::dispatch([&](auto cpu) TOKENLOOM_INLINE {
    const simd::AsciiTable group = group_;
    const simd::AsciiTable joins = joins_;
    for (size_t block = 0, blocks = chunk.blocks(); block < blocks; ++block) {
      cuts[block] = cpu.disjoint_pairs(chunk.data() + block * simd::kBlock, group, joins);
    }
  });
  set_bit(cuts, 0);
  wide_pairs_.add_cuts(chunk, cuts);
}

}  // namespace tokenloom
