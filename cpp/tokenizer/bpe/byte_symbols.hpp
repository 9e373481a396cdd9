#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "tokenizer/bpe/ascii_symbols.hpp"
#include "tokenizer/bpe/cut_filter.hpp"
#include "tokenizer/bpe/merge_table.hpp"
#include "tokenloom/buffer.hpp"

namespace tokenloom {

// A byte-level vocabulary while its model is being built.
struct ByteVocabulary {
  std::array<TokenId, 256> byte_ids;    // MergeTable::kNoToken for a byte that has no token.
  std::vector<std::string_view> texts;  // By id: the bytes that it stands for. Empty if no text can hold it.
  std::vector<Merge> merges;
};

// Turns a word into the symbols that merging starts from. Those are its bytes, except that a wide character
// is put together at once where that cannot change the result.
class ByteSymbols {
 public:
  // Also tells `cuts` where the merges cross from one character to the next.
  ByteSymbols(const ByteVocabulary& vocabulary, const MergeTable& table, CutFilter& cuts);

  // `word` is valid UTF-8, and not empty.
  void append(std::string_view word, Buffer<TokenId>& symbols) const;
  // For one that starts or ends inside a character.
  void append_broken(std::string_view word, Buffer<TokenId>& symbols) const {
    const TokenId* const end = append_bytes(word, symbols.spare(word.size()));
    symbols.resize(end - symbols.data());
  }

  // Whether some byte that UTF-8 uses has no token.
  bool lacks_bytes() const { return lacks_bytes_; }

 private:
  // A merge "breaks into" a character if it takes some of its bytes, and not all, together with a
  // neighbour's.
  struct WideChar {
    // Bit i: a merge can break into this character, or the one before, if that one's last byte is 0x80 + i.
    uint64_t breaks_after = 0;
    TokenId id = MergeTable::kNoToken;         // If it can be put together at once.
    uint32_t ready_rank : 30 = (1 << 30) - 1;  // It is whole before any merge of a higher rank happens.
    uint32_t breaks_after_space : 1 = 0;
    uint32_t breaks_after_ascii : 1 = 0;  // Other than a space.
  };

  void find_whole_chars(const ByteVocabulary& vocabulary, const MergeTable& table);
  void record_crossing(std::string_view left, std::string_view right, uint32_t rank, CutFilter& cuts);
  TokenId* append_bytes(std::string_view bytes, TokenId* out) const;

  std::array<TokenId, 256> byte_ids_;
  AsciiSymbols ascii_;
  bool lacks_bytes_ = false;
  std::vector<WideChar> chars_;       // By Chunk's code.
  uint64_t breaks_before_ascii_ = 0;  // As WideChar::breaks_after.
};

}  // namespace tokenloom
