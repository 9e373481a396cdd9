#include "tokenizer/bpe/long_merger.hpp"

#include <algorithm>
#include <functional>

namespace tokenloom {

void LongMerger::merge(std::span<const TokenId> symbols, Buffer<TokenId>& ids) {
  constexpr size_t kFirstWindow = 1024;
  const size_t start = ids.size();
  size_t window = kFirstWindow;
  for (; !merge_in_windows(symbols, window, ids); window *= 4) ids.resize(start);
  if (window > kFirstWindow) {
    nodes_ = std::vector<Node>();
    heap_ = std::vector<uint64_t>();
  }
}

// Tokens are a word's encoding exactly if every two neighbours are the encoding of their own symbols: the
// first merge across their border would happen without the rest of the word too. So each window starts again
// at the last token that was kept from the one before, and if it finds the same token, the two fit together.
bool LongMerger::merge_in_windows(std::span<const TokenId> symbols, size_t window, Buffer<TokenId>& ids) {
  for (size_t last_size = 0;;) {
    const size_t size = std::min(symbols.size(), window);
    merge_window(symbols.first(size));
    if (last_size != 0 && nodes_[0].next != last_size) return false;
    const size_t kept = size == symbols.size() ? size : size - size / 4;
    size_t last = 0;
    for (size_t at = last_size; at < size && nodes_[at].next <= kept; at = nodes_[at].next) {
      ids.push_back(nodes_[at].id);
      last = at;
    }
    if (size == symbols.size()) return true;
    if (last < size / 4) return false;
    last_size = nodes_[last].next - last;
    symbols = symbols.subspan(last);
  }
}

void LongMerger::merge_window(std::span<const TokenId> symbols) {
  const auto size = static_cast<uint32_t>(symbols.size());
  nodes_.resize(size + 1);
  for (uint32_t at = 0; at < size; ++at) nodes_[at] = {symbols[at], at - 1, at + 1, nullptr};
  nodes_[size].id = MergeTable::kNoToken;
  for (uint32_t at = 0; at + 1 < size; ++at) {
    ticker_.tick();
    offer(at);
  }
  while (!heap_.empty()) {
    ticker_.tick();
    std::pop_heap(heap_.begin(), heap_.end(), std::greater{});
    const auto at = static_cast<uint32_t>(heap_.back());
    const uint64_t rank = heap_.back() >> 32;
    heap_.pop_back();
    Node& node = nodes_[at];
    if (node.merge == nullptr || node.merge->rank != rank) continue;
    Node& gone = nodes_[node.next];
    gone.merge = nullptr;
    node.id = node.merge->merged;
    node.next = gone.next;
    nodes_[node.next].previous = at;
    offer(at);
    if (at > 0) offer(node.previous);
  }
}

void LongMerger::offer(uint32_t left) {
  Node& node = nodes_[left];
  node.merge = table_.find(node.id, nodes_[node.next].id);
  if (node.merge == nullptr) return;
  heap_.push_back(uint64_t{node.merge->rank} << 32 | left);
  std::push_heap(heap_.begin(), heap_.end(), std::greater{});
}

}  // namespace tokenloom
