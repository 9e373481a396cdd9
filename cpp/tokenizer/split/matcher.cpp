#include "tokenizer/split/matcher.hpp"

#include <algorithm>

#include "base/interruption.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

using Family = SplitPattern::Family;
using enum CharClass;

// A set of classes.
using Set = uint32_t;

template <typename... Classes>
constexpr Set set_of(Classes... classes) {
  return ((Set{1} << static_cast<int>(classes)) | ...);
}

constexpr Set kLetters = set_of(kCaseless, kUpper, kLower);
constexpr Set kMarks = set_of(kMark);
constexpr Set kDigits = set_of(kDigit);
constexpr Set kNewlines = set_of(kNewline);
constexpr Set kBlanks = set_of(kSpace, kBlank);
constexpr Set kSigns = set_of(kPunctuation, kApostrophe, kSlash);
constexpr Set kOthers = set_of(kOther);
// [^\s\p{L}\p{N}]
constexpr Set kRest = kSigns | kOthers | kMarks;

// Every method that matches takes a place and returns the place after the match, or 0 if there is none.
class Matcher {
 public:
  Matcher(const SplitPattern& pattern, std::string_view text)
      : pattern_(pattern), text_(text), first_(utf8::decode(text.data())) {}

  size_t gpt2() const {
    if (const size_t end = match_contraction(pattern_, text_)) return end;
    if (pattern_.max_digits != 0 && is(0, kDigits)) return first_.size;
    for (const Set set : {kLetters, kDigits, kRest}) {
      if (const size_t end = run(after_space(), set)) return end;
    }
    return spaces();
  }

  size_t llama3() const {
    if (const size_t end = match_contraction(pattern_, text_)) return end;
    const Set letters = pattern_.marks_are_letters ? kLetters | kMarks : kLetters;
    if (const size_t end = run(0, letters)) return end;
    if (const size_t end = is(0, kBlanks | kRest) ? run(first_.size, letters) : 0) return end;
    return not_a_word(kRest & ~letters, kNewlines);
  }

  size_t o200k() const {
    const bool has_prefix = is(0, kBlanks | kRest);
    size_t end = has_prefix ? upper_then_lower(first_.size) : 0;
    if (end == 0) end = upper_then_lower(0);
    if (end == 0) end = run(has_prefix ? first_.size : 0, set_of(kUpper));
    if (end == 0) return not_a_word(kRest, set_of(kNewline, kSlash));
    return pattern_.contractions ? end + match_contraction(pattern_, text_.substr(end)) : end;
  }

  size_t deepseek() const {
    constexpr Set kWord = kLetters | kMarks;
    if (first_.size == 1 && is(0, kSigns)) {
      size_t end = 1;
      while (end < text_.size() && utf8::char_size(text_[end]) == 1 && is(end, kLetters)) ++end;
      if (end > 1) return end;
    }
    if (const size_t end = run(is(0, kBlanks | kOthers) ? first_.size : 0, kWord)) return end;
    if (!is(0, kOthers)) return not_a_word(kSigns, kNewlines);
    // No rule matches these, so they stay together up to the next match.
    const size_t end = run(0, kOthers);
    return is(end, kWord) ? previous(end) : end;
  }

 private:
  // The class at a place, or the empty set at the end of the piece that earlier steps have cut out.
  Set class_at(size_t at) const {
    ticker_.tick();
    if (at >= text_.size()) return 0;
    const char32_t code_point = utf8::decode(&text_[at]).code_point;
    const Set set = set_of(char_class(pattern_, code_point));
    const bool is_deepseek = pattern_.family == Family::kDeepSeek;
    if (is_deepseek && is_deepseek_cjk(code_point) != is_deepseek_cjk(first_.code_point)) return 0;
    const bool digits_apart = is_deepseek || (pattern_.family == Family::kGpt2 && pattern_.max_digits != 0);
    if (digits_apart && set == kDigits && char_class(pattern_, first_.code_point) != kDigit) return 0;
    return set;
  }
  bool is(size_t at, Set set) const { return (class_at(at) & set) != 0; }
  size_t next(size_t at) const { return at + utf8::char_size(text_[at]); }
  size_t previous(size_t at) const { return utf8::previous(text_.data() + at) - text_.data(); }
  size_t after_space() const { return text_[0] == ' ' ? 1 : 0; }

  // set+
  size_t run(size_t at, Set set) const {
    size_t end = at;
    while (is(end, set)) end = next(end);
    return end == at ? 0 : end;
  }

  // [\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+
  size_t upper_then_lower(size_t at) const {
    constexpr Set kEither = set_of(kCaseless, kMark);
    size_t after_either = 0;
    while (const Set set = class_at(at) & (kEither | set_of(kUpper))) {
      at = next(at);
      if ((set & kEither) != 0) after_either = at;
    }
    return std::max(after_either, run(at, kEither | set_of(kLower)));
  }

  // \p{N}{1,max}| ?signs+tail*|\s*[\r\n]+|\s+(?!\S)|\s+
  size_t not_a_word(Set signs, Set tail) const {
    size_t at = 0;
    for (int count = 0; count < pattern_.max_digits && is(at, kDigits); ++count) at = next(at);
    if (at != 0) return at;
    if (const size_t end = run(after_space(), signs)) return std::max(end, run(end, tail));
    size_t after_newline = 0;
    for (; is(at, kBlanks | kNewlines); at = next(at)) {
      if (is(at, kNewlines)) after_newline = at + 1;
    }
    return after_newline != 0 ? after_newline : spaces();
  }

  // \s+(?!\S)|\s+
  size_t spaces() const {
    const size_t end = run(0, kBlanks | kNewlines);
    return class_at(end) == 0 || end == first_.size ? end : previous(end);
  }

  const SplitPattern& pattern_;
  std::string_view text_;
  utf8::Char first_;
  mutable InterruptionTicker ticker_;
};

}  // namespace

size_t match_pretoken(const SplitPattern& pattern, std::string_view text) {
  const Matcher matcher(pattern, text);
  switch (pattern.family) {
    case Family::kGpt2:
      return matcher.gpt2();
    case Family::kLlama3:
      return matcher.llama3();
    case Family::kO200k:
      return matcher.o200k();
    case Family::kDeepSeek:
      break;
  }
  return matcher.deepseek();
}

size_t match_contraction(const SplitPattern& pattern, std::string_view text) {
  if (text.size() < 2 || text[0] != '\'') return 0;
  const bool any_case = pattern.family != Family::kGpt2;
  const int to_lower = any_case ? 0x20 : 0;
  const int first = text[1] | to_lower;
  if (first == 's' || first == 't' || first == 'm' || first == 'd') return 2;
  if (text.size() < 3) return 0;
  const int second = text[2] | to_lower;
  if (((first == 'r' || first == 'v') && second == 'e') || (first == 'l' && second == 'l')) return 3;
  return any_case && text.substr(1, 2) == "\u017f" ? 3 : 0;  // The long s folds to s.
}

CharClass char_class(const SplitPattern& pattern, char32_t code_point) {
  const CharClass found = char_class(code_point);
  if (found != kNewerDigit) return found;
  return pattern.family == Family::kGpt2 && pattern.max_digits != 0 ? kDigit : kOther;
}

}  // namespace tokenloom
