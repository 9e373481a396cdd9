#pragma once

#include <array>

#include "simd/bit_stream.hpp"
#include "tokenizer/split/chunk.hpp"
#include "tokenizer/split/pattern.hpp"
#include "unicode/classes.hpp"

// The split patterns as bit arithmetic. The rules leave out contractions and a few rare cases, and mark where
// those may be. Every byte of a character has the character's class.
namespace tokenloom::split_rules {

// Under DeepSeek's pattern these replace the classes of the characters that it splits off first.
inline constexpr auto kCjkLetter = CharClass{13};
inline constexpr auto kCjkRest = CharClass{14};

struct Planes {
  std::array<Chunk::Masks, 4> class_bits;
  Chunk::Masks continuations;
};

struct Marks {
  Chunk::Masks starts;       // Of pretokens.
  Chunk::Masks apostrophes;  // That start a contraction if the right letters follow.
  Chunk::Masks doubts;       // In pretokens that the matcher must decide.
};

template <size_t Lanes>
struct Classes {
  using Bits = simd::Bits<Lanes>;

  TOKENLOOM_INLINE Classes(const Planes& planes, size_t block)
      : continuation(Bits::read(&planes.continuations[block])) {
    for (size_t bit = 0; bit < 4; ++bit) bits[bit] = Bits::read(&planes.class_bits[bit][block]);
  }

  TOKENLOOM_INLINE Bits is(CharClass wanted) const { return group(wanted) & has(wanted, 1) & has(wanted, 0); }
  // The four classes that share the upper two bits of `wanted`.
  TOKENLOOM_INLINE Bits group(CharClass wanted) const { return has(wanted, 3) & has(wanted, 2); }
  TOKENLOOM_INLINE Bits has(CharClass wanted, int bit) const {
    return (static_cast<int>(wanted) >> bit & 1) != 0 ? bits[bit] : ~bits[bit];
  }

  Bits continuation;
  Bits bits[4];
};

template <SplitPattern::Family Family, size_t Lanes>
class Rules {
 public:
  explicit Rules(const SplitPattern& pattern) : pattern_(pattern) {}

  // Returns false if the marks are wrong, as they can be with several lanes and very long runs.
  TOKENLOOM_INLINE bool apply(const Planes& planes, size_t blocks, Marks& marks) {
    for (size_t block = 0; block < blocks; block += Lanes) {
      const Found found = find(Classes<Lanes>(planes, block), Classes<Lanes>(planes, block + 1));
      found.starts.write(&marks.starts[block]);
      found.apostrophes.write(&marks.apostrophes[block]);
      found.doubts.write(&marks.doubts[block]);
    }
    return !(tail_.lost_carry() || indent_.lost_carry() || prefix_.lost_carry());
  }

 private:
  using Bits = simd::Bits<Lanes>;
  using enum SplitPattern::Family;
  using enum CharClass;

  struct Found {
    Bits starts, apostrophes, doubts;
  };

  TOKENLOOM_INLINE Found find(const Classes<Lanes>& here, const Classes<Lanes>& later) {
    const bool marks_are_letters = Family == kO200k || Family == kDeepSeek || pattern_.marks_are_letters;
    const Bits letter = marks_are_letters ? here.group(kLower) : here.group(kLower) & ~here.is(kMark);
    const Bits sign = Family == kDeepSeek ? here.group(kOther) & ~here.is(kOther)
                                          : here.group(kOther) | (here.group(kLower) & ~letter);
    Found found;
    if constexpr (Family == kGpt2) {
      const Bits white = here.group(kSpace);
      const Bits digit = here.group(kDigit);
      const Bits changed =
          (letter & ~after_letter_(letter)) | (digit & ~after_digit_(digit)) | (sign & ~after_sign_(sign));
      found.starts = (changed & ~after_space_(here.is(kSpace))) | (white & ~after_white_(white)) |
                     last_white(here, later);
      if (pattern_.max_digits != 0) found.starts = found.starts | digit;
      found.apostrophes = found.starts & here.is(kApostrophe);
    } else {
      find_words(here, later, letter, sign, found);
      find_digits(here, found);
    }
    found.starts = found.starts & ~here.continuation;
    return found;
  }

  TOKENLOOM_INLINE void find_words(const Classes<Lanes>& here, const Classes<Lanes>& later,
                                   const Bits& letter, const Bits& sign, Found& found) {
    // Signs take the line breaks after them, and in o200k the slashes among those: ";\n//".
    const Bits newline = here.is(kNewline);
    const Bits after_sign = after_sign_(sign);
    const Bits tail = tail_(newline & after_sign, Family == kO200k ? newline | here.is(kSlash) : newline);
    const Bits after_tail = after_tail_(tail);
    const Bits sign_start = sign & ~tail & (~after_sign | after_tail) & ~after_space_(here.is(kSpace));

    // White space is cut after its last line break. Guess that each one is the last, and doubt the next.
    const Bits white = here.group(kSpace) & ~tail;
    const Bits blank = white & ~newline;
    const Bits after_white = after_white_(white);
    const Bits after_blank = after_blank_(blank);
    const Bits indent = blank & after_white & ~after_blank;
    found.starts = sign_start | (white & ~after_white) | indent | (blank & last_white(here, later));
    found.doubts = newline & after_indent_(indent_(indent, blank));

    const Bits after_letter = after_letter_(letter);
    const Bits word_start = letter & ~after_letter & ~after_blank;
    if constexpr (Family == kDeepSeek) {
      // An ASCII sign takes the ASCII letters after it and no others.
      const Bits ascii = ~(here.continuation | here.continuation.ahead(later.continuation, 1));
      const Bits joined = prefix_(letter & ascii & after_prefix_(sign_start & ascii), letter & ascii);
      const Bits cjk = here.group(kDigit) & ~here.is(kDigit);
      const Bits other = here.is(kOther);
      found.starts = found.starts | ((word_start | (letter & after_joined_(joined))) & ~joined) |
                     (cjk & ~after_caseless_(cjk)) | (other & ~after_lower_(other));
      found.doubts = found.doubts | other | here.is(kCjkRest);
    } else {
      // A sign that starts a pretoken is the first character of the word after it.
      const Bits prefix = prefix_(sign_start, sign_start | here.continuation);
      found.starts = found.starts | (word_start & ~after_prefix_(prefix));
    }
    if constexpr (Family == kLlama3) found.apostrophes = sign_start & here.is(kApostrophe);
    if constexpr (Family == kO200k) {
      const Bits upper = here.is(kUpper);
      const Bits mark = here.is(kMark);
      found.starts = found.starts | (upper & after_lower_(here.is(kLower)));
      found.doubts =
          found.doubts | (upper & after_caseless_(here.is(kCaseless) | mark)) | (mark & after_sign);
      if (pattern_.contractions) found.apostrophes = here.is(kApostrophe) & after_letter;
    }
  }

  // Up to nine ASCII digits are grouped in threes here.
  TOKENLOOM_INLINE void find_digits(const Classes<Lanes>& here, Found& found) {
    const Bits digit = here.is(kDigit);
    if (pattern_.max_digits == 1) {
      found.starts = found.starts | digit;
      return;
    }
    const Bits after_digit = after_digit_(digit);
    const Bits three = digit & after_digit & two_after_digit_(digit, 2);
    const Bits first = digit & ~after_digit;
    const Bits second = three & after_group_[0](first, 3);
    const Bits third = three & after_group_[1](second, 3);
    found.starts = found.starts | first | second | third;
    found.doubts = found.doubts | (three & after_group_[2](third, 3)) | (digit & here.continuation);
  }

  // \s+(?!\S) leaves the last character of white space to what follows, unless an earlier step cut there.
  TOKENLOOM_INLINE Bits last_white(const Classes<Lanes>& here, const Classes<Lanes>& later) const {
    const bool digits_apart = Family == kDeepSeek || (Family == kGpt2 && pattern_.max_digits != 0);
    const Bits solid = ~(digits_apart ? here.bits[2] : here.group(kSpace));
    const Bits later_solid = ~(digits_apart ? later.bits[2] : later.group(kSpace));
    const Bits two_bytes = here.continuation.ahead(later.continuation, 1);
    const Bits three_bytes = two_bytes & here.continuation.ahead(later.continuation, 2);
    return here.group(kSpace) & (solid.ahead(later_solid, 1) | (two_bytes & solid.ahead(later_solid, 2)) |
                                 (three_bytes & solid.ahead(later_solid, 3)));
  }

  const SplitPattern pattern_;
  simd::Behind<Lanes> after_letter_, after_lower_, after_caseless_, after_joined_, after_sign_, after_prefix_,
      after_tail_, after_space_, after_white_, after_blank_, after_indent_, after_digit_, two_after_digit_,
      after_group_[3];
  simd::Fill<Lanes> tail_, indent_, prefix_;
};

}  // namespace tokenloom::split_rules
