#pragma once

#include <bitset>
#include <cstdint>
#include <string>
#include <vector>

#include "tokenizer/regex/alphabet.hpp"

namespace tokenloom::regex {

// A pattern as the graph that a backtracking engine would walk. Nothing here walks it over a text: what
// becomes of a walk from some node depends only on the position, so it is worked out for all nodes at once.
class Program {
 public:
  // What becomes of a walk. A value d in between is a failure after leaving the atomic group at depth d,
  // whose other ways are not tried.
  static constexpr char kFails = 0;
  static constexpr char kMatches = 127;
  // One for each reader, which is a node that takes a character. It is all that a position hands to the one
  // before it.
  using Outcomes = std::string;

  // In place of a reader's number.
  static constexpr uint16_t kEnd = UINT16_MAX;
  struct Walk {
    char outcome = kFails;
    uint16_t reader = kEnd;  // The one that a walk that matches comes to first.
  };

  // The walks from every node at one position.
  class Walks {
   public:
    Walk from_start() const { return of_nodes_[program_->start_]; }
    Walk after(size_t reader) const { return of_nodes_[program_->nodes_[program_->readers_[reader]].next]; }

   private:
    friend class Program;
    const Program* program_ = nullptr;
    std::vector<Walk> of_nodes_;
  };

  // Throws Unsupported if it is too large.
  Program(const Tree& pattern, const Alphabet& alphabet);

  size_t size() const { return nodes_.size(); }
  size_t readers() const { return readers_.size(); }

  // A context is a group of letters that no lookbehind parts. The start of a text has that of
  // Alphabet::kGone.
  size_t contexts() const { return context_letters_.size(); }
  uint8_t context_of(size_t letter) const { return letter_contexts_[letter]; }

  Walks walk(const Outcomes& here, size_t context_before, bool is_search_start = false) const;
  // The outcomes at a letter, from the walks that start after it.
  Outcomes step_back(const Walks& after, size_t letter) const;

 private:
  enum class Op : uint8_t { kAccept, kRead, kFork, kAhead, kBehind, kSearchStart, kEnter, kLeave };
  struct Node {
    Op op;
    uint16_t next = 0;
    uint16_t other = 0;  // A fork's second way, a lookahead's body, a reader's number or an atomic depth.
    bool is_negated = false;
    std::bitset<256> letters{};
  };

  uint16_t add(const Node& node);
  uint16_t add(const Tree& tree, uint16_t next, uint16_t depth, const Alphabet& alphabet);
  uint16_t add_repeat(const Tree& tree, uint16_t next, uint16_t depth, const Alphabet& alphabet);
  void put_in_order(uint16_t index, std::vector<bool>& is_placed);
  void find_contexts(size_t letters);

  std::vector<Node> nodes_;
  std::vector<uint16_t> readers_;
  std::vector<uint16_t> order_;  // Each node comes after those that it reaches without a character.
  uint16_t start_ = 0;
  std::vector<uint8_t> letter_contexts_;
  std::vector<uint8_t> context_letters_;  // One of each.
};

}  // namespace tokenloom::regex
