#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tokenizer/regex/syntax.hpp"

namespace tokenloom::regex {

// The code points, grouped into letters: two have the same letter if no set of some patterns parts them.
class Alphabet {
 public:
  // Stands for a character that an earlier step has removed. It is in no set.
  static constexpr uint8_t kGone = 0;

  // Throws Unsupported if that takes more than 255 letters.
  explicit Alphabet(std::span<const Tree* const> patterns);

  size_t size() const { return examples_.size() + 1; }

  uint8_t letter_of(char32_t code_point) const {
    return code_point < direct_.size() ? direct_[code_point] : search(code_point);
  }

  // For a set of one of the patterns.
  bool is_in(size_t letter, const CharSet& set) const {
    return letter != kGone && set.contains(examples_[letter - 1]);
  }

 private:
  uint8_t search(char32_t code_point) const;

  std::vector<char32_t> run_starts_;
  std::vector<uint8_t> run_letters_;
  std::vector<char32_t> examples_;
  std::vector<uint8_t> direct_;
};

}  // namespace tokenloom::regex
