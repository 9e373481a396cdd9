#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tokenizer/vocabulary.hpp"
#include "tokenloom/buffer.hpp"

namespace tokenloom {

// How a vocabulary's spellings turn back into text.
struct DecodeRules {
  enum class Style : uint8_t {
    kSpaced,  // No decoder: a space between tokens.
    kJoined,  // The spellings after `replacements`.
    kByteLevel,
    kMetaspace,
    kWordPiece,
    kSentencePiece,  // A .model.
  };

  Style style = Style::kSpaced;
  std::vector<std::pair<std::string, std::string>> replacements;  // Within each token, in turn.
  bool byte_fallback = false;                                     // <0x0A> stands for that byte.
  bool drops_leading_space = false;

  bool shows_added_tokens = false;  // kByteLevel: as they are spelled, whatever their characters.

  std::string continuation_prefix;  // kWordPiece.
  bool cleanup = false;             // kWordPiece.

  bool drops_all_leading_spaces = false;  // kSentencePiece.
  std::string unknown_surface;            // kSentencePiece.
  std::optional<TokenId> unknown_id;      // kSentencePiece.
};

// Ids to text, as the reference library decodes them.
class Decoder {
 public:
  // `respelled` are added tokens that decode by another spelling: their normalized one.
  Decoder(std::shared_ptr<const Vocabulary> vocabulary, DecodeRules rules,
          std::span<const AddedToken> respelled);

  std::string decode(std::span<const TokenId> ids, bool skip_special_tokens) const;

 private:
  enum class Kind : uint8_t { kAbsent, kText, kByte, kSpecial };

  void append_surface(std::string_view spelling, bool is_first, std::string& out) const;
  void append_first(TokenId id, bool& at_start, std::string& out) const;
  void repair_bytes(std::string& out, size_t from) const;

  std::shared_ptr<const Vocabulary> vocabulary_;
  DecodeRules rules_;
  std::vector<AddedToken> respelled_;
  std::vector<Kind> kinds_;
  Ragged<char> surfaces_;  // What each id adds anywhere but at the start.
};

}  // namespace tokenloom
