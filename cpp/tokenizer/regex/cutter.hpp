#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tokenizer/regex/alphabet.hpp"
#include "tokenloom/buffer.hpp"

namespace tokenloom::regex {

class Program;

// One step of a pre-tokenizer. The delimiters are the matches, or with `invert` the gaps between them.
struct Split {
  enum class Behavior : uint8_t { kIsolated, kRemoved, kContiguous, kMergedWithPrevious, kMergedWithNext };

  Tree pattern;
  Behavior behavior = Behavior::kIsolated;
  bool invert = false;
};

// A Split as two finite automata, so that any text takes two table lookups for each character.
//
// The first reads the text backwards. Its state at a position, the "outlook", says which ways through the
// pattern would lead to a match from there. The second reads the outlooks forwards, and takes at each fork
// the way that a backtracking engine would end up with.
class Cutter {
 public:
  // A character: its letter times two, and kStart if a piece starts with it.
  using Symbol = uint16_t;
  static constexpr Symbol kStart = 1;
  static constexpr Symbol kGone = Alphabet::kGone * 2 | kStart;

  // Throws Unsupported if the tables would be too large.
  Cutter(const Split& split, const Alphabet& alphabet);

  // Cuts each piece as a text of its own. A character that is removed becomes kGone.
  void cut(std::span<Symbol> symbols, Buffer<uint16_t>& scratch) const;

 private:
  // A row of next states for each input.
  struct Table {
    std::vector<uint16_t> next;
    size_t width = 0;
  };
  struct Outlook;

  std::vector<Outlook> build_backward(const Program& program, size_t letters);
  void build_forward(const Program& program, const Split& split, std::span<const Outlook> outlooks);

  Table backward_;  // A state is an outlook's number times two, and kStart as in the symbol.
  Table forward_;   // A state is a place in the pattern times four, and what becomes of the character.
};

}  // namespace tokenloom::regex
