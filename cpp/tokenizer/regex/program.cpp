#include "tokenizer/regex/program.hpp"

#include <algorithm>
#include <map>

#include "tokenizer/unsupported.hpp"

// NOLINTBEGIN(misc-no-recursion): the parser bounds a tree's depth, and kMostNodes a graph's.
namespace tokenloom::regex {
namespace {

constexpr size_t kMostNodes = 4096;
constexpr uint16_t kAcceptNode = 0;

}  // namespace

Program::Program(const Tree& pattern, const Alphabet& alphabet) : nodes_{{Op::kAccept}} {
  start_ = add(pattern, kAcceptNode, 0, alphabet);
  std::vector<bool> is_placed(nodes_.size());
  for (size_t index = 0; index < nodes_.size(); ++index)
    put_in_order(static_cast<uint16_t>(index), is_placed);
  find_contexts(alphabet.size());
}

uint16_t Program::add(const Node& node) {
  if (nodes_.size() == kMostNodes) throw Unsupported("more than 4,096 parts once its counts are written out");
  nodes_.push_back(node);
  return static_cast<uint16_t>(nodes_.size() - 1);
}

// Returns the node at which `tree` starts, given the one that follows it.
uint16_t Program::add(const Tree& tree, uint16_t next, uint16_t depth, const Alphabet& alphabet) {
  using enum Tree::Kind;
  const auto add_part = [&](size_t part, uint16_t then) {
    return add(tree.parts[part], then, depth, alphabet);
  };
  std::bitset<256> letters;
  for (size_t letter = 0; letter < alphabet.size(); ++letter)
    letters[letter] = alphabet.is_in(letter, tree.set);
  switch (tree.kind) {
    case kSequence:
      for (size_t part = tree.parts.size(); part-- > 0;) next = add_part(part, next);
      return next;
    case kChoice: {
      uint16_t others = add_part(tree.parts.size() - 1, next);
      for (size_t part = tree.parts.size() - 1; part-- > 0;)
        others = add({Op::kFork, add_part(part, next), others});
      return others;
    }
    case kChar:
      readers_.push_back(add({Op::kRead, next, static_cast<uint16_t>(readers_.size()), false, letters}));
      return readers_.back();
    case kRepeat:
      return add_repeat(tree, next, depth, alphabet);
    case kAtomic:
      ++depth;
      return add({Op::kEnter, add_part(0, add({Op::kLeave, next, depth})), depth});
    case kAhead:
      return add({Op::kAhead, next, add_part(0, kAcceptNode), tree.is_negated});
    case kSearchStart:
      return add({Op::kSearchStart, next});
    case kBehind:
      break;
  }
  return add({Op::kBehind, next, 0, tree.is_negated, letters});
}

uint16_t Program::add_repeat(const Tree& tree, uint16_t next, uint16_t depth, const Alphabet& alphabet) {
  const auto add_body = [&](uint16_t then) { return add(tree.parts[0], then, depth, alphabet); };
  const auto fork = [&](uint16_t again) {
    return tree.is_lazy ? Node{Op::kFork, next, again} : Node{Op::kFork, again, next};
  };
  uint16_t start = next;
  uint32_t required = tree.least;
  if (tree.most == Tree::kUnbounded) {
    const uint16_t loop = add({Op::kFork});
    const uint16_t body = add_body(loop);
    nodes_[loop] = fork(body);
    start = required == 0 ? loop : body;
    required -= std::min(required, 1U);
  } else {
    for (uint32_t count = tree.least; count < tree.most; ++count) start = add(fork(add_body(start)));
  }
  for (; required > 0; --required) start = add_body(start);
  return start;
}

// The parser lets no loop go round without a character, so there is such an order.
void Program::put_in_order(uint16_t index, std::vector<bool>& is_placed) {
  if (is_placed[index]) return;
  is_placed[index] = true;
  const Node& node = nodes_[index];
  if (node.op != Op::kRead) put_in_order(node.next, is_placed);
  if (node.op == Op::kFork || node.op == Op::kAhead) put_in_order(node.other, is_placed);
  order_.push_back(index);
}

void Program::find_contexts(size_t letters) {
  std::map<std::vector<bool>, uint8_t> known;
  for (size_t letter = 0; letter < letters; ++letter) {
    std::vector<bool> answers;
    for (const Node& node : nodes_) {
      if (node.op == Op::kBehind) answers.push_back(node.letters[letter]);
    }
    const auto [found, is_new] = known.try_emplace(answers, static_cast<uint8_t>(known.size()));
    if (is_new) context_letters_.push_back(static_cast<uint8_t>(letter));
    letter_contexts_.push_back(found->second);
  }
}

Program::Walks Program::walk(const Outcomes& here, size_t context_before, bool is_search_start) const {
  Walks all;
  all.program_ = this;
  std::vector<Walk>& walks = all.of_nodes_;
  walks.resize(nodes_.size());
  for (const uint16_t index : order_) {
    const Node& node = nodes_[index];
    Walk walk = walks[node.next];
    switch (node.op) {
      case Op::kAccept:
        walk = {kMatches, kEnd};
        break;
      case Op::kRead:
        walk = {here[node.other], node.other};
        break;
      case Op::kFork:
        if (walk.outcome == kFails) walk = walks[node.other];
        break;
      case Op::kAhead:
        if ((walks[node.other].outcome == kMatches) == node.is_negated) walk = {};
        break;
      case Op::kBehind:
        if (node.letters[context_letters_[context_before]] == node.is_negated) walk = {};
        break;
      case Op::kSearchStart:
        if (!is_search_start) walk = {};
        break;
      case Op::kEnter:
        if (walk.outcome == static_cast<char>(node.other)) walk = {};
        break;
      case Op::kLeave:
        if (walk.outcome == kFails) walk.outcome = static_cast<char>(node.other);
        break;
    }
    walks[index] = walk;
  }
  return all;
}

Program::Outcomes Program::step_back(const Walks& after, size_t letter) const {
  Outcomes outcomes(readers_.size(), kFails);
  for (size_t reader = 0; reader < readers_.size(); ++reader) {
    if (nodes_[readers_[reader]].letters[letter]) outcomes[reader] = after.after(reader).outcome;
  }
  return outcomes;
}

}  // namespace tokenloom::regex
// NOLINTEND(misc-no-recursion)
