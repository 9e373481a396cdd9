#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace tokenloom {

// Finds the longest key that ends at each position of a text. It holds the keys backwards, and takes a whole
// character in each step (a double array).
class SuffixTrie {
 public:
  // A character's number. Those that many keys have come first, and 0 is for any that none has.
  using Code = char32_t;
  static constexpr size_t kBlock = 512;

  struct Key {
    std::string_view text;  // Valid UTF-8, and not empty.
    uint32_t value;
    // The constructor sets these.
    uint32_t characters = 0;  // 0 if a later key is equal to it.
    uint32_t shorter = 0;     // The value of the longest other key that it ends with, or `absent`.
  };

  // `absent` is the value found where no key ends.
  SuffixTrie(std::span<Key> keys, uint32_t absent);

  Code code_of(char32_t code_point) const { return codes_[std::min<size_t>(code_point, codes_.size() - 1)]; }

  // Sets values[i] for the text that ends with text[i]. Preconditions: `count` is at most kBlock, and there
  // is a 0 somewhere before `text`.
  void find_longest(const Code* text, size_t count, uint32_t* values) const;

 private:
  // The child by a code lies at `base + code`, and the root's base is 0.
  struct Node {
    uint32_t base = 0;  // 0 if it has no children.
    uint32_t parent = ~uint32_t{0};
    uint32_t longest = 0;  // The value of the last key on the way here.
  };

  size_t number_characters(std::span<const Key> keys);

  std::vector<Code> codes_;  // By code point. The last is 0.
  std::vector<Node> nodes_;
};

}  // namespace tokenloom
