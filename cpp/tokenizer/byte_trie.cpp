#include "tokenizer/byte_trie.hpp"

#include <algorithm>
#include <bit>
#include <span>

#include "simd/portable.hpp"
#include "tokenizer/cache/huge_array.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

constexpr uint32_t kBlock = 256;  // A node's children share a block, since they differ in the low byte only.

// Finds bases. Only the newest blocks are searched, which keeps the build linear and relatives close.
class Slots {
 public:
  // Base 0 is for nodes without children, so the first block stays empty.
  Slots() : taken_(kBlock / 64, ~uint64_t{0}), used_bases_(kBlock) {}

  uint32_t size() const { return static_cast<uint32_t>(used_bases_.size()); }

  uint32_t claim(std::span<const uint8_t> labels) {
    constexpr size_t kOpenWords = 4 * kBlock / 64;
    for (size_t word = taken_.size() - std::min(taken_.size(), kOpenWords);; ++word) {
      if (word == taken_.size()) add_block();
      for (uint64_t free = ~taken_[word]; free != 0; free &= free - 1) {
        const auto base = static_cast<uint32_t>(word * 64 + std::countr_zero(free)) ^ labels[0];
        const auto is_taken = [&](uint8_t label) {
          return (taken_[(base ^ label) / 64] & bit(base ^ label)) != 0;
        };
        if (used_bases_[base] || std::ranges::any_of(labels, is_taken)) continue;
        used_bases_[base] = true;
        for (const uint8_t label : labels) taken_[(base ^ label) / 64] |= bit(base ^ label);
        return base;
      }
    }
  }

 private:
  static uint64_t bit(uint32_t slot) { return uint64_t{1} << slot % 64; }

  void add_block() {
    if (size() >= 1 << 24) throw DataError("its tokens are too many or too long to index");
    taken_.resize(taken_.size() + kBlock / 64);
    used_bases_.resize(size() + kBlock);
  }

  std::vector<uint64_t> taken_;
  std::vector<bool> used_bases_;
};

// Leaves out empty keys, and keeps equal ones in their order.
std::vector<ByteTrie::Entry> sorted_by_key(std::span<const ByteTrie::Entry> entries) {
  std::vector<std::pair<std::string_view, size_t>> order;
  order.reserve(entries.size());
  for (size_t index = 0; index < entries.size(); ++index) {
    if (!entries[index].key.empty()) order.emplace_back(entries[index].key, index);
  }
  std::sort(order.begin(), order.end());
  std::vector<ByteTrie::Entry> sorted;
  sorted.reserve(order.size());
  for (const auto& [key, index] : order) sorted.push_back(entries[index]);
  return sorted;
}

}  // namespace

ByteTrie::ByteTrie(std::vector<Entry> entries) {
  std::vector<Node> nodes(kBlock);
  entries = sorted_by_key(entries);

  struct Pending {
    std::span<const Entry> entries;  // Those that pass through the node.
    size_t depth;
    uint32_t slot;
  };
  Slots slots;
  std::vector<Pending> stack = {{entries, 0, 0}};
  std::vector<uint8_t> labels;
  while (!stack.empty()) {
    auto [rest, depth, slot] = stack.back();
    stack.pop_back();
    for (; !rest.empty() && rest[0].key.size() == depth; rest = rest.subspan(1)) {
      nodes[slot].value = rest[0].value;
    }
    if (rest.empty()) continue;

    labels.clear();
    for (size_t begin = 0, end = 0; begin < rest.size(); begin = end) {
      const char label = rest[begin].key[depth];
      while (end < rest.size() && rest[end].key[depth] == label) ++end;
      labels.push_back(static_cast<uint8_t>(label));
      stack.push_back({rest.subspan(begin, end - begin), depth + 1, labels.back()});
    }
    const uint32_t base = slots.claim(labels);
    nodes.resize(slots.size());
    (depth == 0 ? root_ : nodes[slot]).base_and_label |= base << 8;
    for (Pending& child : std::span(stack).last(labels.size())) {
      nodes[base ^ child.slot].base_and_label = child.slot;
      child.slot ^= base;
    }
  }

  constexpr size_t kFewNodes = 16 << 10;
  const size_t bytes = nodes.size() * sizeof(Node);
  const auto kept = nodes.size() > kFewNodes ? std::static_pointer_cast<Node[]>(map_huge_pages(bytes))
                                             : std::shared_ptr<Node[]>(new Node[nodes.size()]);
  std::ranges::copy(nodes, kept.get());
  nodes_ = kept;
}

void ByteTrie::find_longest_prefixes(std::span<Search*> searches) const {
  while (!searches.empty()) {
    size_t kept = 0;
    for (Search* const search : searches) {
      Node node = search->node;
      const size_t depth = search->depth + 1;
      const size_t has_moved = simd::as_number(step(node, search->text[depth - 1]));
      prefetch_step(node, search->text[depth]);
      const size_t is_key = -(has_moved & simd::as_number(node.value != kNoValue));
      search->match.size ^= (search->match.size ^ depth) & is_key;
      search->match.value ^= (search->match.value ^ node.value) & is_key;
      search->node = node;
      search->depth = depth;
      searches[kept] = search;
      kept += has_moved & simd::as_number(depth != search->size);
    }
    searches = searches.first(kept);
  }
}

}  // namespace tokenloom
