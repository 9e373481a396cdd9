#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tokenizer/bpe/bpe.hpp"
#include "tokenizer/bpe/merge_table.hpp"

namespace tokenloom {

// Ids by text, for building a model. The texts must outlive it.
class TokenIndex {
 public:
  using Token = BpeVocabulary::Token;

  TokenIndex() : TokenIndex(std::span<const Token>{}) {}
  explicit TokenIndex(std::span<const Token> tokens);

  std::optional<TokenId> find(std::string_view text) const;

  // False if two tokens have the same text or the same id, or an id is too high for the models.
  bool is_one_to_one() const { return is_one_to_one_; }

  // Throws DataError for a merge of tokens, or into a token, that is not in the index.
  std::vector<Merge> resolve(std::span<const BpeVocabulary::Merge> merges) const;

  // The merges that do what `tiktoken` does with these, the index's own tokens.
  std::vector<Merge> derive_merges(std::span<const Token> tokens) const;

 private:
  struct Slot {
    const char* text = nullptr;
    uint32_t size = 0;
    TokenId id = MergeTable::kNoToken;
  };

  size_t place(std::string_view text, uint64_t hash) const;

  std::vector<Slot> slots_;
  bool is_one_to_one_ = true;
};

}  // namespace tokenloom
