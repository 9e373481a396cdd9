#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tokenloom/token_id.hpp"

namespace tokenloom {

// A token that is found in the text before the model sees it.
struct AddedToken {
  std::string spelling;
  TokenId id = 0;
  bool special = false;
  bool normalized = false;   // Found in the normalized text, by its own normalized spelling.
  bool lstrip = false;       // Swallows the white space before it.
  bool rstrip = false;       // Swallows the white space after it.
  bool single_word = false;  // Not found next to a word character.
  // A .model's control piece. `sentencepiece` never finds one in a text, but a chat template must write them.
  bool templates_only = false;
};

// The spellings and ids of a model's pieces and of the tokens added to them.
class Vocabulary {
 public:
  // Far above any real vocabulary. It keeps a damaged file from asking for gigabytes.
  static constexpr TokenId kIdLimit = 1 << 24;

  struct Piece {
    std::string_view text;
    TokenId id;
  };

  // Copies the texts. Of two pieces with one text, find() gives the later.
  explicit Vocabulary(std::span<const Piece> pieces);

  // Replaces the added token with the same id, if there is one.
  void add(AddedToken token);
  // One more spelling for an added token.
  void add_alias(AddedToken token);

  std::optional<TokenId> find(std::string_view spelling) const;
  std::optional<TokenId> find_piece(std::string_view text) const;
  std::optional<std::string_view> spelling(TokenId id) const;
  const AddedToken* added_token(TokenId id) const;
  const std::vector<AddedToken>& added_tokens() const { return added_; }

  // Throws DataError for an id that no token has.
  void check_ids(std::span<const TokenId> ids) const;

  size_t distinct_pieces() const { return distinct_pieces_; }
  // The highest id plus one.
  size_t size() const { return size_; }

 private:
  static constexpr uint32_t kAbsent = ~uint32_t{0};

  struct Entry {
    uint32_t offset;
    uint32_t size;
    TokenId id;
  };

  std::string_view text_of(uint32_t entry) const {
    return {texts_.data() + entries_[entry].offset, entries_[entry].size};
  }
  size_t slot_of(std::string_view text) const;

  std::string texts_;
  std::vector<Entry> entries_;
  std::vector<uint32_t> entry_by_id_;
  std::vector<uint32_t> entry_by_text_;  // Open addressing.
  std::vector<AddedToken> added_;
  std::unordered_map<TokenId, size_t> added_by_id_;
  std::unordered_map<std::string, TokenId> added_by_spelling_;
  size_t distinct_pieces_ = 0;
  size_t size_ = 0;
};

// Throws the DataError for decoding an id that has no token.
[[noreturn]] void reject_unknown_id(int64_t id, size_t vocab_size);

}  // namespace tokenloom
