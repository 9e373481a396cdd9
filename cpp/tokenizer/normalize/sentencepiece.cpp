#include "tokenizer/normalize/sentencepiece.hpp"

#include "base/interruption.hpp"
#include "tokenizer/byte_trie.hpp"
#include "tokenizer/normalize/character_map.hpp"
#include "unicode/properties.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

using byte_lanes::equal;
using byte_lanes::Lanes;

bool is_ascii(char byte) { return static_cast<uint8_t>(byte) < 0x80; }

class Precompiled final : public Normalizer {
 public:
  explicit Precompiled(std::string_view bytes) : map_(bytes) {}

  std::string_view normalize(std::string_view text, Buffer<char>& out) const override {
    Rewriter rewriter(text, out);
    const char* const end = text.data() + text.size();
    const auto flags = [this](Lanes bytes, Lanes next) { return map_.flags(bytes, next); };
    InterruptionTicker ticker;
    for (const char* at = text.data(); (at = find_flagged(at, end, flags)) != end;) {
      do {
        ticker.tick();
        at = map_.skip_unruled(at, end);
        at += rewrite(text, at - text.data(), rewriter);
      } while (at != end && !is_ascii(*at));
    }
    return rewriter.finish();
  }

 private:
  static constexpr size_t kLongGrapheme = 6;

  // Returns how many bytes it has dealt with.
  size_t rewrite(std::string_view text, size_t at, Rewriter& rewriter) const {
    const size_t char_size = utf8::char_size(text[at]);
    if (!map_.may_start_rule(text.substr(at, char_size))) return char_size;
    size_t size = char_size;
    const bool stands_alone = text[at] == '\n';  // The common case by far.
    while (!stands_alone && size < kLongGrapheme && unicode::is_inside_grapheme(text, at + size)) {
      size += utf8::char_size(text[at + size]);
    }
    if (size >= kLongGrapheme || (size > char_size && unicode::is_inside_grapheme(text, at)))
      size = char_size;
    const std::optional<CharacterMap::Rule> rule = map_.shortest_rule(text.substr(at, size));
    if (!rule) return char_size;
    rewriter.replace(&text[at], &text[at] + size, rule->replacement);
    return size;
  }

  CharacterMap map_;
};

class SentencePieceNormalizer final : public Normalizer {
 public:
  explicit SentencePieceNormalizer(const SentencePieceNormalization& rules)
      : map_(rules.character_map),
        squeezes_(rules.remove_extra_whitespaces),
        adds_prefix_(rules.adds_prefix) {
    std::vector<ByteTrie::Entry> entries;
    for (const std::string_view piece : rules.protected_pieces) {
      entries.push_back({piece, 0});
      map_.flag_also(piece);
    }
    protected_ = ByteTrie(std::move(entries));
  }

  std::string_view normalize(std::string_view text, Buffer<char>& out) const override {
    Rewriter rewriter(text, out);
    if (adds_prefix_) rewriter.replace(text.data(), text.data(), " ");
    const char* const end = text.data() + text.size();
    const auto flags = [this](Lanes bytes, Lanes next) {
      return map_.flags(bytes, next) | (equal(bytes, ' ') & equal(next, ' '));
    };
    bool after_space = true;
    InterruptionTicker ticker;
    for (const char* at = text.data(); at != end; ticker.tick()) {
      if (is_ascii(*at) && !(after_space && *at == ' ')) {
        const char* const flagged = find_flagged(at, end, flags);
        if (flagged == end) break;
        if (flagged != at) after_space = flagged[-1] == ' ';
        at = flagged;
      } else if (const char* const next = map_.skip_unruled(at, end); next != at) {
        after_space = false;
        at = next;
      }
      auto [size, replacement] = next_rule({at, end});
      while (squeezes_ && after_space && replacement.starts_with(' ')) replacement.remove_prefix(1);
      if (!replacement.empty()) after_space = replacement.back() == ' ';
      if (replacement.data() != at) rewriter.replace(at, at + size, replacement);
      at += size;
    }
    text = rewriter.finish();
    while (squeezes_ && (text.ends_with(' ') || text.ends_with(kMetaspace))) {
      text.remove_suffix(text.ends_with(' ') ? 1 : kMetaspace.size());
    }
    return text;
  }

 private:
  // Text that stays is its own replacement.
  CharacterMap::Rule next_rule(std::string_view text) const {
    size_t size = protected_.longest_prefix(text).size;
    if (size == 0) {
      if (const std::optional<CharacterMap::Rule> rule = map_.longest_rule(text)) {
        if (rule->size < text.size() && utf8::is_continuation(text[rule->size])) reject_character_map();
        return *rule;
      }
      size = utf8::char_size(text[0]);
    }
    return {size, text.substr(0, size)};
  }

  CharacterMap map_;
  ByteTrie protected_;
  bool squeezes_;
  bool adds_prefix_;
};

}  // namespace

NormalizerPtr make_precompiled_normalizer(std::string_view character_map) {
  return std::make_unique<Precompiled>(character_map);
}

NormalizerPtr make_sentencepiece_normalizer(const SentencePieceNormalization& rules) {
  return std::make_unique<SentencePieceNormalizer>(rules);
}

}  // namespace tokenloom
