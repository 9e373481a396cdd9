// Brings the rules of tokenizer.json and of a .model to one CharVocabulary.

#include <algorithm>
#include <cmath>
#include <string>
#include <unordered_set>

#include "tokenizer/bpe/char_model.hpp"
#include "tokenizer/bpe/token_index.hpp"
#include "tokenloom/error.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

using Token = BpeVocabulary::Token;
using Kind = ScoredVocabulary::Kind;

bool is_one_char(std::string_view text) { return !text.empty() && text.size() == utf8::char_size(text[0]); }

// The ids of <0x00> to <0xFF>, with MergeTable::kNoToken for those that are missing.
std::vector<TokenId> find_byte_ids(const TokenIndex& index) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::vector<TokenId> ids(256);
  for (size_t byte = 0; byte < ids.size(); ++byte) {
    ids[byte] = index.find(std::string{'<', '0', 'x', kDigits[byte / 16], kDigits[byte % 16], '>'})
                    .value_or(MergeTable::kNoToken);
  }
  return ids;
}

bool covers_every_char(const std::vector<TokenId>& byte_ids, const TokenIndex& index) {
  for (size_t byte = 0; byte <= 0xF4; ++byte) {
    if (byte_ids[byte] != MergeTable::kNoToken || byte == 0xC0 || byte == 0xC1 || byte == ' ') continue;
    if (byte >= 0x80 || !index.find(std::string(1, static_cast<char>(byte)))) return false;
  }
  return true;
}

// `sentencepiece` joins any two neighbours that spell a piece, even characters that are no pieces themselves.
// Those get ids past the end of the vocabulary.
void add_unknown_chars(CharVocabulary& chars, const TokenIndex& pieces, TokenId next_id) {
  std::unordered_set<std::string_view> seen;
  for (size_t symbol = 0, count = chars.symbols.size(); symbol < count; ++symbol) {
    const std::string_view text = chars.symbols[symbol].text;
    for (size_t at = 0; at < text.size(); at += utf8::char_size(text[at])) {
      const std::string_view one = text.substr(at, utf8::char_size(text[at]));
      if (pieces.find(one) || !seen.insert(one).second) continue;
      std::vector<TokenId>& replacement = chars.replacements[next_id];
      if (chars.byte_ids.empty()) {
        replacement.push_back(chars.unknown);
      } else {
        for (const char byte : one) replacement.push_back(chars.byte_ids[static_cast<uint8_t>(byte)]);
      }
      chars.symbols.push_back({one, next_id++});
    }
  }
}

// Every way to write a piece as two symbols is a merge, ranked by the piece's score.
void add_merges(CharVocabulary& chars, const TokenIndex& symbols, const ScoredVocabulary& vocabulary) {
  std::vector<float> scores;
  scores.reserve(vocabulary.pieces.size());
  for (const auto& piece : vocabulary.pieces) scores.push_back(piece.score);
  std::sort(scores.begin(), scores.end(), std::greater{});
  for (const auto& [text, id] : chars.symbols) {
    if (is_one_char(text)) continue;
    const auto rank = static_cast<uint32_t>(
        std::lower_bound(scores.begin(), scores.end(), vocabulary.pieces[id].score, std::greater{}) -
        scores.begin());
    for (size_t at = utf8::char_size(text[0]); at < text.size(); at += utf8::char_size(text[at])) {
      const std::optional<TokenId> left = symbols.find(text.substr(0, at));
      const std::optional<TokenId> right = left ? symbols.find(text.substr(at)) : std::nullopt;
      if (right) chars.merges.push_back({*left, *right, rank, id});
    }
  }
}

// An unused piece is taken apart again into the two that it was made from. Those are the same in any text, so
// they are what merging its own characters gives without the last step.
void replace_unused(CharVocabulary& chars, const TokenIndex& symbols, std::vector<Token> unused) {
  if (unused.empty()) return;
  const MergeTable table(chars.merges);
  std::sort(unused.begin(), unused.end(), [](Token a, Token b) { return a.text.size() < b.text.size(); });
  for (const auto& [text, id] : unused) {
    std::vector<TokenId> parts;
    for (size_t at = 0; at < text.size(); at += utf8::char_size(text[at])) {
      parts.push_back(symbols.find(text.substr(at, utf8::char_size(text[at]))).value_or(chars.unknown));
    }
    while (parts.size() > 2) {
      const Merge* best = nullptr;
      size_t best_at = 0;
      for (size_t at = 0; at + 1 < parts.size(); ++at) {
        const Merge* merge = table.find(parts[at], parts[at + 1]);
        if (merge == nullptr || (best != nullptr && best->rank <= merge->rank)) continue;
        best = merge;
        best_at = at;
      }
      if (best == nullptr) break;
      parts[best_at] = best->merged;
      parts.erase(parts.begin() + static_cast<ptrdiff_t>(best_at) + 1);
    }
    if (parts.size() != 2) continue;
    std::vector<TokenId> replacement;
    for (const TokenId part : parts) {
      const auto found = chars.replacements.find(part);
      if (found == chars.replacements.end()) {
        replacement.push_back(part);
      } else {
        replacement.insert(replacement.end(), found->second.begin(), found->second.end());
      }
    }
    chars.replacements[id] = std::move(replacement);
  }
}

}  // namespace

std::unique_ptr<Model> make_metaspace_bpe(const BpeVocabulary& vocabulary, SpaceRules spaces) {
  const TokenIndex index(vocabulary.tokens);
  if (!index.is_one_to_one() || vocabulary.ignore_merges) return nullptr;
  CharVocabulary chars;
  chars.merges = index.resolve(vocabulary.merges);
  if (vocabulary.byte_fallback) {
    chars.byte_ids = find_byte_ids(index);
    if (!covers_every_char(chars.byte_ids, index)) return nullptr;
  } else {
    // Without an unknown token the reference drops a character, so that its neighbours meet.
    const std::optional<TokenId> unknown =
        vocabulary.unk_token ? index.find(*vocabulary.unk_token) : std::nullopt;
    if (!unknown || is_one_char(*vocabulary.unk_token)) return nullptr;
    // An unknown U+2581 would be fused with the end of the word before it.
    if (spaces.split && !index.find(kSpaceMark)) return nullptr;
    chars.unknown = *unknown;
    chars.fuse_unknown = vocabulary.fuse_unk;
  }

  std::unordered_set<TokenId> substitutes(chars.byte_ids.begin(), chars.byte_ids.end());
  substitutes.insert(chars.unknown);
  std::vector<bool> is_merged;
  for (const Merge& merge : chars.merges) {
    // The cuts go by the tokens' text, which for these is not the text that they stand for.
    if (substitutes.contains(merge.left) || substitutes.contains(merge.right) ||
        merge.merged == chars.unknown) {
      return nullptr;
    }
    if (merge.merged >= is_merged.size()) is_merged.resize(size_t{merge.merged} * 2 + 1);
    is_merged[merge.merged] = true;
  }
  for (const Token& token : vocabulary.tokens) {
    if (is_one_char(token.text) || (token.id < is_merged.size() && is_merged[token.id]))
      chars.symbols.push_back(token);
  }
  return make_char_model(chars, spaces);
}

std::unique_ptr<Model> make_sentencepiece_bpe(const ScoredVocabulary& vocabulary, SpaceRules spaces) {
  // Taking pieces apart costs the square of their length.
  constexpr size_t kMaxPieceBytes = 2048;
  CharVocabulary chars;
  std::vector<Token> all, bytes, unused;
  for (const auto& [text, score, kind] : vocabulary.pieces) {
    const Token token = all.emplace_back(Token{text, static_cast<TokenId>(all.size())});
    if (text.empty() || std::isnan(score)) {
      throw DataError("piece " + std::to_string(token.id) +
                      " is empty or has no score; the file is damaged, so fetch it again");
    }
    const bool is_reserved = kind == Kind::kUnknown || kind == Kind::kControl || kind == Kind::kByte;
    if (text.size() > kMaxPieceBytes || (is_reserved && is_one_char(text))) return nullptr;
    if (kind == Kind::kUnknown) chars.unknown = token.id;
    if (kind == Kind::kByte) bytes.push_back(token);
    if (kind == Kind::kUserDefined) chars.frozen.push_back(token);
    if (kind == Kind::kUnused) unused.push_back(token);
    if (kind == Kind::kNormal || kind == Kind::kUnused) chars.symbols.push_back(token);
  }
  const TokenIndex pieces(all);
  if (!pieces.is_one_to_one()) return nullptr;
  if (vocabulary.byte_fallback) chars.byte_ids = find_byte_ids(TokenIndex(bytes));
  if (chars.unknown == MergeTable::kNoToken ||
      std::count(chars.byte_ids.begin(), chars.byte_ids.end(), MergeTable::kNoToken) > 0) {
    throw DataError("the unknown piece or a byte's piece is missing; the file is damaged, so fetch it again");
  }
  chars.fuse_unknown = true;

  add_unknown_chars(chars, pieces, static_cast<TokenId>(all.size()));
  const TokenIndex symbols(chars.symbols);
  if (!symbols.is_one_to_one()) return nullptr;
  add_merges(chars, symbols, vocabulary);
  replace_unused(chars, symbols, std::move(unused));
  return make_char_model(chars, spaces);
}

}  // namespace tokenloom
