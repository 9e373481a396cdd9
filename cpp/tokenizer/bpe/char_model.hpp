#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tokenizer/bpe/bpe.hpp"
#include "tokenizer/bpe/merge_table.hpp"

namespace tokenloom {

inline constexpr std::string_view kSpaceMark = "\u2581";
inline constexpr char32_t kSpaceMarkCode = 0x2581;

// BPE over characters, to which the rules of both file formats come down.
struct CharVocabulary {
  using Token = BpeVocabulary::Token;

  std::vector<Token> symbols;  // Every token that is one character or that a merge gives.
  std::vector<Merge> merges;
  std::vector<Token> frozen;  // Matched before merging, longest first, and in no merge.
  // For a character that is no symbol: the ids of its bytes if there are any, else `unknown`.
  std::vector<TokenId> byte_ids;
  TokenId unknown = MergeTable::kNoToken;
  bool fuse_unknown = false;
  // Symbols that may take part in merges but not be output, and what is output in their place.
  std::unordered_map<TokenId, std::vector<TokenId>> replacements;
};

std::unique_ptr<Model> make_char_model(const CharVocabulary& vocabulary, SpaceRules spaces);

}  // namespace tokenloom
