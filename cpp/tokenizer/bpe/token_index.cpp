#include "tokenizer/bpe/token_index.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <string>

#include "base/hash.hpp"
#include "tokenloom/error.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {

TokenIndex::TokenIndex(std::span<const Token> tokens) : slots_(std::bit_ceil(tokens.size() * 2 + 1)) {
  constexpr TokenId kMaxIds = 1 << 24;
  std::vector<bool> is_taken;
  for (const Token& token : tokens) {
    if (token.id >= kMaxIds) {
      is_one_to_one_ = false;
      continue;
    }
    if (token.id >= is_taken.size()) is_taken.resize(size_t{token.id} * 2 + 1);
    Slot& slot = slots_[place(token.text, hash_bytes(token.text))];
    if (slot.id != MergeTable::kNoToken || is_taken[token.id]) is_one_to_one_ = false;
    slot = {token.text.data(), static_cast<uint32_t>(token.text.size()), token.id};
    is_taken[token.id] = true;
  }
}

size_t TokenIndex::place(std::string_view text, uint64_t hash) const {
  for (size_t at = hash;; ++at) {
    at &= slots_.size() - 1;
    const Slot& slot = slots_[at];
    if (slot.id == MergeTable::kNoToken || std::string_view(slot.text, slot.size) == text) return at;
  }
}

std::optional<TokenId> TokenIndex::find(std::string_view text) const {
  const TokenId id = slots_[place(text, hash_bytes(text))].id;
  return id == MergeTable::kNoToken ? std::nullopt : std::optional(id);
}

std::vector<Merge> TokenIndex::resolve(std::span<const BpeVocabulary::Merge> merges) const {
  if (merges.size() > MergeTable::kMaxRanks) throw DataError("the vocabulary has too many merges to be real");
  std::vector<Merge> resolved;
  resolved.reserve(merges.size());
  const auto id_of = [&](std::string_view text, uint64_t hash) {
    if (const TokenId id = slots_[place(text, hash)].id; id != MergeTable::kNoToken) return id;
    throw DataError("merge " + std::to_string(resolved.size() + 1) + " needs the token \"" +
                    std::string(text) +
                    "\", which is not in the vocabulary; the file is damaged, so fetch it again");
  };
  // A batch at a time, so that the cache misses overlap: first on the slots, then on their texts.
  constexpr size_t kBatch = 32;
  std::array<std::string, kBatch> joined;
  std::array<uint64_t, 3 * kBatch> hashes{};
  while (!merges.empty()) {
    const size_t count = std::min(merges.size(), kBatch);
    for (size_t at = 0; at < count; ++at) {
      hashes[3 * at] = hash_bytes(merges[at].left);
      hashes[3 * at + 1] = hash_bytes(merges[at].right);
      hashes[3 * at + 2] = hash_bytes(joined[at].assign(merges[at].left).append(merges[at].right));
    }
    for (const uint64_t hash : hashes) __builtin_prefetch(&slots_[hash & (slots_.size() - 1)]);
    for (const uint64_t hash : hashes) __builtin_prefetch(slots_[hash & (slots_.size() - 1)].text);
    for (size_t at = 0; at < count; ++at) {
      resolved.push_back({id_of(merges[at].left, hashes[3 * at]), id_of(merges[at].right, hashes[3 * at + 1]),
                          static_cast<uint32_t>(resolved.size()), id_of(joined[at], hashes[3 * at + 2])});
    }
    merges = merges.subspan(count);
  }
  return resolved;
}

// Wherever a token comes about, its bytes have merged as they do alone. So of all the pairs that spell it,
// only the one that they end with is ever used.
std::vector<Merge> TokenIndex::derive_merges(std::span<const Token> tokens) const {
  constexpr size_t kMostBytes = 4096;
  constexpr TokenId kNone = MergeTable::kNoToken;
  std::vector<Merge> merges;
  std::vector<size_t> starts;
  std::vector<TokenId> joined;  // Of each part with the next.
  for (const Token& token : tokens) {
    const auto id_of = [&](size_t first, size_t end) {
      return find(token.text.substr(starts[first], starts[end] - starts[first])).value_or(kNone);
    };
    starts.clear();
    for (size_t at = 0; at < token.text.size(); at += utf8::char_size(token.text[at])) starts.push_back(at);
    if (starts.size() > kMostBytes) throw DataError("a token is longer than the limit of 4,096 bytes");
    starts.push_back(token.text.size());
    joined.clear();
    for (size_t part = 0; part + 2 < starts.size(); ++part) joined.push_back(id_of(part, part + 2));
    while (joined.size() > 1) {
      const auto lowest = std::ranges::min_element(joined);
      if (*lowest == kNone) break;
      const size_t part = lowest - joined.begin();
      joined.erase(lowest);
      starts.erase(starts.begin() + static_cast<ptrdiff_t>(part) + 1);
      if (part > 0) joined[part - 1] = id_of(part - 1, part + 1);
      if (part < joined.size()) joined[part] = id_of(part, part + 2);
    }
    if (joined.size() != 1) continue;
    const Merge merge{id_of(0, 1), id_of(1, 2), token.id, token.id};
    if (merge.left != kNone && merge.right != kNone) merges.push_back(merge);
  }
  return merges;
}

}  // namespace tokenloom
