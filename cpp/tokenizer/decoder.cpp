#include "tokenizer/decoder.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "tokenizer/byte_spelling.hpp"
#include "tokenizer/normalize/edits.hpp"
#include "tokenizer/scan.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

using Style = DecodeRules::Style;

constexpr std::string_view kReplacementCharacter = "\xEF\xBF\xBD";

void append_byte_level(std::string_view spelling, std::string& out) {
  const size_t start = out.size();
  for (size_t at = 0; at < spelling.size();) {
    const auto [code_point, size] = utf8::decode(&spelling[at]);
    if (code_point >= kSpelledBytes.size() || kSpelledBytes[code_point] < 0) {
      out.replace(start, std::string::npos, spelling);
      return;
    }
    out += static_cast<char>(kSpelledBytes[code_point]);
    at += size;
  }
}

std::string clean_up_word(std::string word) {
  static constexpr std::pair<std::string_view, std::string_view> kRules[] = {
      {" .", "."},   {" ?", "?"},           {" !", "!"},   {" ,", ","},     {" ' ", "'"},   {" n't", "n't"},
      {" 'm", "'m"}, {" do not", " don't"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};
  for (const auto& [pattern, replacement] : kRules) {
    if (word.find(pattern) != std::string::npos) word = replace_all(word, pattern, replacement);
  }
  return word;
}

std::optional<char> byte_of_piece(std::string_view piece) {
  if (piece.size() != 6 || !piece.starts_with("<0x") || piece[5] != '>') return std::nullopt;
  uint8_t byte = 0;
  if (std::from_chars(&piece[3], &piece[5], byte, 16).ptr != &piece[5]) return std::nullopt;
  return static_cast<char>(byte);
}

// How many bytes one U+FFFD stands for: as many as could still have become a character.
size_t broken_char_size(std::string_view bytes) {
  for (size_t size = std::min<size_t>(bytes.size(), utf8::char_size(bytes[0]) - 1); size > 1; --size) {
    if (utf8::valid_char_size(std::string(bytes.substr(0, size)) + "\x80\x80") != 0) return size;
  }
  return 1;
}

}  // namespace

Decoder::Decoder(std::shared_ptr<const Vocabulary> vocabulary, DecodeRules rules,
                 std::span<const AddedToken> respelled)
    : vocabulary_(std::move(vocabulary)),
      rules_(std::move(rules)),
      respelled_(respelled.begin(), respelled.end()),
      kinds_(vocabulary_->size(), Kind::kText) {
  std::ranges::sort(respelled_, {}, &AddedToken::id);
  for (const AddedToken& token : vocabulary_->added_tokens()) {
    if (token.special && token.id != rules_.unknown_id) kinds_[token.id] = Kind::kSpecial;
  }
  std::string surface;
  auto next_respelled = respelled_.begin();
  for (TokenId id = 0; id < kinds_.size(); ++id) {
    std::optional<std::string_view> spelling = vocabulary_->spelling(id);
    if (next_respelled != respelled_.end() && next_respelled->id == id) {
      // The reference knows a special token by its spelling, which it has just changed.
      spelling = next_respelled++->spelling;
      kinds_[id] = Kind::kText;
    }
    surface.clear();
    if (!spelling) {
      kinds_[id] = Kind::kAbsent;
    } else if (id == rules_.unknown_id) {
      surface = rules_.unknown_surface;
    } else if (const auto byte = rules_.byte_fallback ? byte_of_piece(*spelling) : std::nullopt) {
      kinds_[id] = Kind::kByte;
      surface = *byte;
    } else if (rules_.shows_added_tokens && vocabulary_->added_token(id) != nullptr) {
      surface = *spelling;
    } else if (kinds_[id] != Kind::kSpecial || !vocabulary_->added_token(id)->templates_only) {
      append_surface(*spelling, false, surface);
    }
    surfaces_.values.append(surface);
    surfaces_.close_row();
  }
}

void Decoder::append_surface(std::string_view spelling, bool is_first, std::string& out) const {
  switch (rules_.style) {
    case Style::kSpaced:
      out.append(is_first ? "" : " ").append(spelling);
      return;
    case Style::kJoined: {
      std::string text(spelling);
      for (const auto& [pattern, replacement] : rules_.replacements) {
        text = replace_all(text, pattern, replacement);
      }
      out += text;
      return;
    }
    case Style::kByteLevel:
      append_byte_level(spelling, out);
      return;
    case Style::kMetaspace:
      out += replace_all(spelling, kMetaspace, is_first && rules_.drops_leading_space ? "" : " ");
      return;
    case Style::kWordPiece: {
      const bool continues = !is_first && spelling.starts_with(rules_.continuation_prefix);
      std::string word = is_first || continues ? "" : " ";
      word += spelling.substr(continues ? rules_.continuation_prefix.size() : 0);
      out += rules_.cleanup ? clean_up_word(word) : word;
      return;
    }
    case Style::kSentencePiece:
      if (is_first && rules_.drops_leading_space && spelling.starts_with(kMetaspace)) {
        spelling.remove_prefix(kMetaspace.size());
      }
      out += replace_all(spelling, kMetaspace, " ");
      return;
  }
}

void Decoder::append_first(TokenId id, bool& at_start, std::string& out) const {
  const bool is_sentencepiece = rules_.style == Style::kSentencePiece;
  if (is_sentencepiece && surfaces_[id].empty()) return;
  const auto respelled = std::ranges::find(respelled_, id, &AddedToken::id);
  append_surface(respelled == respelled_.end() ? *vocabulary_->spelling(id) : respelled->spelling, true, out);
  at_start = rules_.drops_all_leading_spaces && out.empty();
}

// Each reference has its own way with bytes that are not UTF-8.
void Decoder::repair_bytes(std::string& out, size_t from) const {
  if (utf8::is_valid(std::string_view(out).substr(from))) return;
  const std::string bytes = out.substr(from);
  out.resize(from);
  for (std::string_view rest = bytes; !rest.empty();) {
    const size_t valid = rules_.style == Style::kJoined ? 0 : utf8::valid_prefix_size(rest);
    out += rest.substr(0, valid);
    rest.remove_prefix(valid);
    if (rest.empty()) break;
    out += kReplacementCharacter;
    rest.remove_prefix(rules_.style == Style::kByteLevel ? broken_char_size(rest) : 1);
  }
}

std::string Decoder::decode(std::span<const TokenId> ids, bool skip_special_tokens) const {
  std::string out;
  out.reserve(ids.size() * 5);
  bool at_start = rules_.style != Style::kByteLevel;  // Whether the next token may have another surface.
  size_t bytes_from = 0;                              // Where the latest run of byte tokens starts.
  for (const TokenId id : ids) {
    const Kind kind = id < kinds_.size() ? kinds_[id] : Kind::kAbsent;
    if (kind == Kind::kAbsent) reject_unknown_id(id, kinds_.size());
    const std::span<const char> surface = surfaces_[id];
    // In a .model, a control piece shows nothing but still ends a run of bytes.
    if (kind == Kind::kSpecial && skip_special_tokens && !surface.empty()) continue;
    if (kind != Kind::kByte && rules_.byte_fallback && bytes_from != out.size())
      repair_bytes(out, bytes_from);
    if (at_start && kind != Kind::kByte && id != rules_.unknown_id) {
      append_first(id, at_start, out);
    } else {
      out.append(surface.data(), surface.size());
      at_start = at_start && out.empty();
    }
    if (kind != Kind::kByte) bytes_from = out.size();
  }
  repair_bytes(out, rules_.style == Style::kByteLevel ? 0 : bytes_from);
  if (rules_.style == Style::kJoined && rules_.drops_leading_space && out.starts_with(' ')) out.erase(0, 1);
  return out;
}

}  // namespace tokenloom
