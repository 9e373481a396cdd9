#include "tokenizer/split/splitter.hpp"

#include "simd/dispatch.hpp"
#include "tokenizer/split/matcher.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {

using Family = SplitPattern::Family;

Splitter::Splitter(const SplitPattern& pattern) : pattern_(pattern) {
  for (char32_t byte = 0; byte < ascii_classes_.size(); ++byte) {
    ascii_classes_[byte] = static_cast<uint8_t>(char_class(byte));
  }
}

Chunk::Masks& Splitter::split(const Chunk& chunk) {
  classify(chunk);
  switch (pattern_.family) {
    case Family::kGpt2:
      apply_rules<Family::kGpt2>(chunk.blocks());
      break;
    case Family::kLlama3:
      apply_rules<Family::kLlama3>(chunk.blocks());
      break;
    case Family::kO200k:
      apply_rules<Family::kO200k>(chunk.blocks());
      break;
    case Family::kDeepSeek:
      apply_rules<Family::kDeepSeek>(chunk.blocks());
      break;
  }
  if (pattern_.family != Family::kDeepSeek) add_contractions(chunk);
  if (pattern_.family != Family::kGpt2) resolve_doubts(chunk);
  return marks_.starts;
}

// No rule looks further than two pretokens ahead, as from "we" to the end of "we'l".
size_t Splitter::settled_size(const Chunk& chunk) const {
  return previous_bit(marks_.starts, previous_bit(marks_.starts, chunk.size()));
}

void Splitter::classify(const Chunk& chunk) {
  const std::span<const uint16_t> places = chunk.wide_places();
  const std::span<const uint16_t> chars = chunk.wide_chars();
  const CharClass* const classes = basic_char_classes();
  const bool is_deepseek = pattern_.family == Family::kDeepSeek;
  uint8_t* const wide_classes = wide_classes_.data();
  for (size_t index = 0; index < places.size(); ++index) {
    CharClass found = classes[chars[index]];
    if (chars[index] == Chunk::kAstral) [[unlikely]] {
      found = char_class(pattern_, utf8::decode(chunk.data() + places[index]).code_point);
    }
    if (is_deepseek && is_deepseek_cjk(chars[index])) {
      found = found == CharClass::kCaseless ? split_rules::kCjkLetter : split_rules::kCjkRest;
    }
    // Four bytes cover any character. The next wide one overwrites the excess, and ASCII ignores it.
    simd::store(wide_classes + places[index], static_cast<uint32_t>(found) * 0x01010101);
  }
  simd::dispatch([&](auto cpu) TOKENLOOM_INLINE {
    const simd::AsciiTable table = ascii_classes_;
    const char* const text = chunk.data();
    // One more block, of spaces: \s+(?!\S) sees the end of the text as it does white space.
    for (size_t block = 0, blocks = chunk.blocks(); block <= blocks; ++block) {
      const size_t at = block * simd::kBlock;
      const simd::NibblePlanes planes = cpu.classify(text + at, table, wide_classes + at);
      planes_.continuations[block] = cpu.continuations(text + at);
      for (size_t bit = 0; bit < planes.size(); ++bit) planes_.class_bits[bit][block] = planes[bit];
    }
  });
}

template <Family kFamily>
void Splitter::apply_rules(size_t blocks) {
  simd::dispatch([&](auto cpu) TOKENLOOM_INLINE {
    if (split_rules::Rules<kFamily, decltype(cpu)::kLanes>(pattern_).apply(planes_, blocks, marks_)) return;
    split_rules::Rules<kFamily, 1>(pattern_).apply(planes_, blocks, marks_);
  });
}

std::span<const uint16_t> Splitter::list(const Chunk::Masks& masks, size_t blocks) {
  uint16_t* end = places_.data();
  simd::dispatch([&](auto cpu) TOKENLOOM_INLINE {
    simd::for_each_nonzero(cpu, masks.data(), blocks, [&](size_t block) TOKENLOOM_INLINE {
      end = simd::Portable::list_bits(masks[block], block * simd::kBlock, end);
    });
  });
  return {places_.data(), end};
}

void Splitter::add_contractions(const Chunk& chunk) {
  const bool is_suffix = pattern_.family == Family::kO200k;
  size_t last_end = 0;
  for (const size_t at : list(marks_.apostrophes, chunk.blocks())) {
    const size_t size = match_contraction(pattern_, chunk.text().substr(at));
    if (size == 0 || (is_suffix && at == last_end)) continue;  // A word takes one suffix.
    last_end = at + size;
    if (is_suffix) clear_bit(marks_.starts, at);
    clear_bit(marks_.starts, at + 1);
    clear_bit(marks_.starts, at + 2);
    set_bit(marks_.starts, last_end);
  }
}

// The rules are right up to the pretoken before a doubt. From there the matcher takes over, until it is past
// the doubt and at a start that the rules found too: no pattern looks back, so they agree again.
void Splitter::resolve_doubts(const Chunk& chunk) {
  const std::string_view text = chunk.text();
  size_t at = 0;
  for (const size_t doubt : list(marks_.doubts, chunk.blocks())) {
    if (doubt < at || doubt >= text.size()) continue;
    size_t start = previous_bit(marks_.starts, doubt);
    // At a line break, the start that is in doubt is the one just before.
    if (text[doubt] == '\n' || text[doubt] == '\r') start = previous_bit(marks_.starts, start);
    at = std::max(at, start);
    do {
      set_bit(marks_.starts, at);
      const size_t end = at + match_pretoken(pattern_, text.substr(at));
      while (++at < end) clear_bit(marks_.starts, at);
    } while (at < text.size() && (at <= doubt || !has_bit(marks_.starts, at)));
  }
}

}  // namespace tokenloom
