#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "tokenizer/model.hpp"
#include "tokenizer/split/pattern.hpp"
#include "tokenloom/token_id.hpp"

// The BPE models. A spec's strings are valid UTF-8 and need only last until its factory returns. A factory
// throws DataError for a damaged vocabulary (the caller adds the file's name), and returns null for a sound
// one whose ids it could not match exactly.
namespace tokenloom {

namespace regex {
class Pretokenizer;
}

// `model` of a tokenizer.json without dropout, continuing_subword_prefix or end_of_word_suffix.
struct BpeVocabulary {
  struct Token {
    std::string_view text;  // As the file spells it, with "Ġ" or "▁" for a space.
    TokenId id;
  };
  struct Merge {
    std::string_view left;
    std::string_view right;
  };

  std::vector<Token> tokens;
  std::vector<Merge> merges;  // In the file's order.
  // Byte-level only, as in `tiktoken`: two tokens merge if they spell a third, and the lowest id goes first.
  bool merges_by_id = false;
  bool ignore_merges = false;
  bool byte_fallback = false;
  bool fuse_unk = false;
  std::optional<std::string_view> unk_token;
};

using ByteSplitting = std::variant<SplitPattern, std::shared_ptr<const regex::Pretokenizer>>;

// Expects normalized text, with the space of ByteLevel's `add_prefix_space` already added. Does the splits
// and ByteLevel's mapping of bytes itself.
std::unique_ptr<Model> make_byte_level_bpe(const BpeVocabulary& vocabulary, ByteSplitting splitting);

// The two models below read each space as U+2581, so the caller may leave spaces as they are.
struct SpaceRules {
  // Whether a U+2581 is put before each text that is not empty. For Metaspace's scheme "first", choose
  // kNever and put a space before the first stretch.
  enum class Prefix : uint8_t {
    kNever,
    kAlways,         // A Prepend normalizer, or add_dummy_prefix.
    kUnlessPresent,  // Metaspace's scheme "always".
  };

  Prefix prefix = Prefix::kNever;
  bool split = false;  // Metaspace's `split`: every U+2581 starts a word that is encoded on its own.
};

// BPE over characters by tokenizer.json's rules (Llama 2, Mistral, Gemma).
std::unique_ptr<Model> make_metaspace_bpe(const BpeVocabulary& vocabulary, SpaceRules spaces);

// A SentencePiece .model of type BPE.
struct ScoredVocabulary {
  enum class Kind : uint8_t { kNormal = 1, kUnknown, kControl, kUserDefined, kUnused, kByte };  // As stored.
  struct Piece {
    std::string_view text;
    float score;
    Kind kind;
  };

  std::vector<Piece> pieces;  // By id.
  bool byte_fallback = false;
};

// Expects text after the character map and the removal of extra whitespace. Matches user-defined pieces,
// falls back to bytes and joins runs of unknown characters, as `sentencepiece` does.
std::unique_ptr<Model> make_sentencepiece_bpe(const ScoredVocabulary& vocabulary, SpaceRules spaces);

}  // namespace tokenloom
