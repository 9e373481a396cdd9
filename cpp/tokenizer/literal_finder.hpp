#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "simd/byte_lanes.hpp"
#include "tokenizer/byte_trie.hpp"

namespace tokenloom {

// Finds any of a set of strings in a text: the leftmost, and of those the longest.
class LiteralFinder {
 public:
  struct Found {
    size_t begin = 0;
    size_t end = 0;
    uint32_t value = ByteTrie::kNoValue;

    explicit operator bool() const { return end != 0; }
  };

  LiteralFinder() = default;
  explicit LiteralFinder(std::vector<ByteTrie::Entry> literals);

  bool empty() const { return probes_.empty(); }
  Found find(std::string_view text, size_t from) const;

 private:
  // A first byte, and the bits of the second on which all literals that start with it agree.
  struct Probe {
    byte_lanes::Lanes first;
    byte_lanes::Lanes second;
    byte_lanes::Lanes second_mask;
  };

  const char* next_candidate(const char* at, const char* end) const;

  ByteTrie trie_;
  std::vector<Probe> probes_;
  std::array<bool, 256> is_first_{};
};

}  // namespace tokenloom
