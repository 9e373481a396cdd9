#include "tokenizer/unigram/suffix_trie.hpp"

#include <array>
#include <bit>
#include <limits>
#include <string>
#include <utility>

#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

template <typename Use>
void for_each_code_point(std::string_view text, const Use& use) {
  for (size_t at = 0; at < text.size(); at += utf8::char_size(text[at]))
    use(utf8::decode(&text[at]).code_point);
}

// Finds bases. Each size of family goes on from where the last of that size found room, which keeps the build
// linear and relatives close.
class Slots {
 public:
  explicit Slots(size_t alphabet) : alphabet_(alphabet), taken_(2 * alphabet) { next_.fill(alphabet); }

  // Any base plus any code is less than this.
  size_t size() const { return taken_.size(); }

  // Precondition: the codes ascend.
  uint32_t claim(std::span<const SuffixTrie::Code> codes) {
    for (size_t& first = next_[std::bit_width(codes.size())];; ++first) {
      if (taken_.size() <= first + alphabet_) taken_.push_back(0);
      const size_t base = first - codes[0];
      if (std::ranges::any_of(codes, [&](size_t code) { return taken_[base + code] != 0; })) continue;
      for (const size_t code : codes) taken_[base + code] = 1;
      return static_cast<uint32_t>(base);
    }
  }

 private:
  size_t alphabet_;
  std::vector<uint8_t> taken_;
  std::array<size_t, std::numeric_limits<SuffixTrie::Code>::digits + 1> next_{};
};

}  // namespace

// Returns how many codes there are.
size_t SuffixTrie::number_characters(std::span<const Key> keys) {
  std::vector<uint32_t> uses;
  std::vector<char32_t> used;
  for (const Key& key : keys) {
    for_each_code_point(key.text, [&](char32_t code_point) {
      if (code_point >= uses.size()) uses.resize(code_point + 1);
      if (uses[code_point]++ == 0) used.push_back(code_point);
    });
  }
  std::ranges::stable_sort(used, [&](char32_t one, char32_t other) { return uses[one] > uses[other]; });
  codes_.resize(uses.size() + 1);
  for (size_t rank = 0; rank < used.size(); ++rank) codes_[used[rank]] = static_cast<Code>(rank + 1);
  return used.size() + 1;
}

SuffixTrie::SuffixTrie(std::span<Key> keys, uint32_t absent) {
  Slots slots(number_characters(keys));
  using Backwards = std::pair<std::u32string, Key*>;
  std::vector<Backwards> sorted;
  sorted.reserve(keys.size());
  for (Key& key : keys) {
    std::u32string& codes = sorted.emplace_back(U"", &key).first;
    for_each_code_point(key.text, [&](char32_t code_point) { codes.push_back(codes_[code_point]); });
    std::ranges::reverse(codes);
  }
  std::ranges::sort(sorted);

  struct Pending {
    std::span<const Backwards> keys;  // Those that pass through the node.
    uint32_t depth;
    uint32_t slot;
  };
  nodes_.resize(slots.size(), {.longest = absent});
  std::vector<Pending> stack = {{sorted, 0, 0}};
  std::vector<Code> codes;
  while (!stack.empty()) {
    auto [rest, depth, slot] = stack.back();
    stack.pop_back();
    Key* own = nullptr;
    for (; !rest.empty() && rest[0].first.size() == depth; rest = rest.subspan(1)) own = rest[0].second;
    if (own != nullptr) {
      own->characters = depth;
      own->shorter = std::exchange(nodes_[slot].longest, own->value);
    }
    codes.clear();
    for (size_t begin = 0, end = 0; begin < rest.size(); begin = end) {
      codes.push_back(rest[begin].first[depth]);
      while (end < rest.size() && rest[end].first[depth] == codes.back()) ++end;
      stack.push_back({rest.subspan(begin, end - begin), depth + 1, codes.back()});
    }
    if (depth == 0 || codes.empty()) continue;
    const uint32_t base = nodes_[slot].base = slots.claim(codes);
    nodes_.resize(slots.size());
    for (Pending& child : std::span(stack).last(codes.size())) {
      child.slot += base;
      nodes_[child.slot] = {0, slot, nodes_[slot].longest};
    }
  }
}

// Where a walk ends cannot be predicted. So all of them advance together, a character in each round, with no
// branch, and those that can go on close up.
void SuffixTrie::find_longest(const Code* text, size_t count, uint32_t* values) const {
  struct Walk {
    uint32_t slot;
    uint32_t end;
  };
  std::array<Walk, kBlock> walks;
  const Node* const nodes = nodes_.data();
  size_t alive = 0;
  const auto step = [&](Walk walk, Code code) {
    const Node& node = nodes[walk.slot];
    const uint32_t slot = node.base + code;
    const Node& child = nodes[slot];
    const bool is_child = child.parent == walk.slot;
    values[walk.end] = node.longest ^ ((node.longest ^ child.longest) & -static_cast<uint32_t>(is_child));
    walks[alive] = {slot, walk.end};
    alive += is_child & (child.base != 0);
  };
  const Code* before = text - 1;
  for (uint32_t end = 0; end < count; ++end) step({text[end], end}, before[end]);
  while (const size_t walking = std::exchange(alive, 0)) {
    --before;
    for (size_t index = 0; index < walking; ++index) step(walks[index], before[walks[index].end]);
  }
}

}  // namespace tokenloom
