#include "tokenizer/regex/alphabet.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "tokenizer/unsupported.hpp"

namespace tokenloom::regex {

Alphabet::Alphabet(std::span<const Tree* const> patterns) : direct_(0x10000) {
  std::set<CharSet> sets;
  for (std::vector<const Tree*> waiting(patterns.begin(), patterns.end()); !waiting.empty();) {
    const Tree& tree = *waiting.back();
    waiting.pop_back();
    sets.insert(tree.set);
    for (const Tree& part : tree.parts) waiting.push_back(&part);
  }
  std::set<char32_t> edges = {0};
  for (const CharSet& set : sets) edges.insert(set.edges().begin(), set.edges().end());
  edges.erase(CharSet::kEnd);
  run_starts_.assign(edges.begin(), edges.end());
  run_letters_.assign(edges.size(), 1);
  examples_ = {0};

  // Each set parts the letters that there are so far.
  for (const CharSet& set : sets) {
    std::array<std::array<uint8_t, 2>, 256> renamed{};
    examples_.clear();
    for (size_t run = 0; run < run_starts_.size(); ++run) {
      uint8_t& letter = renamed[run_letters_[run]][set.contains(run_starts_[run]) ? 1 : 0];
      if (letter == kGone) {
        if (examples_.size() == UINT8_MAX) throw Unsupported("more than 255 kinds of characters");
        examples_.push_back(run_starts_[run]);
        letter = static_cast<uint8_t>(examples_.size());
      }
      run_letters_[run] = letter;
    }
  }
  size_t run = 0;
  for (char32_t code_point = 0; code_point < direct_.size(); ++code_point) {
    if (run + 1 < run_starts_.size() && run_starts_[run + 1] == code_point) ++run;
    direct_[code_point] = run_letters_[run];
  }
}

uint8_t Alphabet::search(char32_t code_point) const {
  return run_letters_[std::ranges::upper_bound(run_starts_, code_point) - run_starts_.begin() - 1];
}

}  // namespace tokenloom::regex
