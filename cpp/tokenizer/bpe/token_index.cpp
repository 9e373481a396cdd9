#include "tokenizer/bpe/token_index.hpp"

#include <bit>
#include <string>

#include "base/error.hpp"
#include "base/hash.hpp"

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
    Slot& slot = slots_[place(token.text)];
    if (slot.id != MergeTable::kNoToken || is_taken[token.id]) is_one_to_one_ = false;
    slot = {token.text.data(), static_cast<uint32_t>(token.text.size()), token.id};
    is_taken[token.id] = true;
  }
}

size_t TokenIndex::place(std::string_view text) const {
  for (size_t at = hash_bytes(text);; ++at) {
    at &= slots_.size() - 1;
    const Slot& slot = slots_[at];
    if (slot.id == MergeTable::kNoToken || std::string_view(slot.text, slot.size) == text) return at;
  }
}

std::optional<TokenId> TokenIndex::find(std::string_view text) const {
  const TokenId id = slots_[place(text)].id;
  return id == MergeTable::kNoToken ? std::nullopt : std::optional(id);
}

std::vector<Merge> TokenIndex::resolve(std::span<const BpeVocabulary::Merge> merges) const {
  if (merges.size() > MergeTable::kMaxRanks) throw DataError("the vocabulary has too many merges to be real");
  std::vector<Merge> resolved;
  resolved.reserve(merges.size());
  const auto id_of = [&](std::string_view text) {
    if (const std::optional<TokenId> id = find(text)) return *id;
    throw DataError("merge " + std::to_string(resolved.size() + 1) + " needs the token \"" +
                    std::string(text) +
                    "\", which is not in the vocabulary; the file is damaged, so fetch it again");
  };
  std::string joined;
  for (const auto& [left, right] : merges) {
    joined.assign(left).append(right);
    resolved.push_back({id_of(left), id_of(right), static_cast<uint32_t>(resolved.size()), id_of(joined)});
  }
  return resolved;
}

}  // namespace tokenloom
