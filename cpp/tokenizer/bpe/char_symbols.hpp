#pragma once

#include <array>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tokenizer/bpe/ascii_symbols.hpp"
#include "tokenizer/bpe/char_model.hpp"
#include "tokenizer/bpe/token_index.hpp"
#include "tokenloom/buffer.hpp"

namespace tokenloom {

// With a space for each U+2581.
std::string with_plain_spaces(std::string_view text);

// Turns a word into the symbols that merging starts from.
class CharSymbols {
 public:
  CharSymbols(const CharVocabulary& vocabulary, const MergeTable& table);

  // `word` is valid UTF-8 with plain spaces, and not empty.
  void append(std::string_view word, Buffer<TokenId>& symbols) const;

 private:
  void index_frozen(const CharVocabulary& vocabulary);
  void index_ascii(const CharVocabulary& vocabulary, const MergeTable& table);
  TokenId find(char32_t code_point) const;
  bool take_frozen(std::string_view& word, TokenId& id) const;

  std::vector<TokenId> basic_ids_;
  std::unordered_map<char32_t, TokenId> astral_ids_;
  AsciiSymbols ascii_;
  std::vector<TokenId> byte_ids_;
  TokenId unknown_;
  std::vector<std::string> frozen_texts_;
  TokenIndex frozen_;
  std::array<std::vector<size_t>, 256> frozen_sizes_;  // By first byte, longest first.
};

}  // namespace tokenloom
