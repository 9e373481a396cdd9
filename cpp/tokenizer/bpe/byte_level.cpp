#include <algorithm>
#include <string>

#include "simd/backend.hpp"
#include "tokenizer/bpe/bpe.hpp"
#include "tokenizer/bpe/byte_symbols.hpp"
#include "tokenizer/bpe/merger.hpp"
#include "tokenizer/bpe/token_index.hpp"
#include "tokenizer/cache/word_cache.hpp"
#include "tokenizer/split/matcher.hpp"
#include "tokenizer/split/splitter.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

static_assert(Chunk::kPadding >= WordCache::kPadding);

// ByteLevel spells a printable Latin-1 byte as itself, and the others, in order, from U+0100 on.
constexpr auto kSpelledBytes = [] {
  std::array<int16_t, 0x144> bytes{};
  size_t shifted = 0x100;
  for (int16_t byte = 0; byte < 256; ++byte) {
    const bool is_printable = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    bytes[byte] = is_printable ? byte : int16_t{-1};
    if (!is_printable) bytes[shifted++] = byte;
  }
  return bytes;
}();

// Writes the bytes that a token stands for. Returns none if it is not spelled in ByteLevel's alphabet.
std::string_view unspell(std::string_view spelling, char* out) {
  size_t size = 0;
  for (size_t at = 0; at < spelling.size(); at += utf8::char_size(spelling[at])) {
    const char32_t code_point = utf8::decode(&spelling[at]).code_point;
    if (code_point >= kSpelledBytes.size() || kSpelledBytes[code_point] < 0) return {};
    out[size++] = static_cast<char>(kSpelledBytes[code_point]);
  }
  return {out, size};
}

class ByteLevelBpe final : public Model {
 public:
  ByteLevelBpe(const ByteVocabulary& vocabulary, SplitPattern split_pattern, bool ignore_merges)
      : pattern(split_pattern), table(vocabulary.merges), symbols(vocabulary, table, cuts) {
    if (ignore_merges) find_unreachable(vocabulary);
  }

  std::unique_ptr<ModelEncoder> make_encoder() const override;

  // The token that `ignore_merges` gives a pretoken, if merging would give something else.
  std::optional<TokenId> find_shortcut(std::string_view word) const {
    return unreachable_texts_.empty() ? std::nullopt : unreachable_.find(word);
  }

  SplitPattern pattern;
  MergeTable table;
  CutFilter cuts;
  ByteSymbols symbols;

 private:
  void find_unreachable(const ByteVocabulary& vocabulary) {
    constexpr size_t kBatch = 4096;
    Merger merger(table);
    Ragged<TokenId> spelled;
    Ragged<TokenId> merged;
    std::vector<TokenIndex::Token> tokens;
    for (size_t first = 0; first < vocabulary.texts.size(); first += kBatch) {
      const auto texts =
          std::span(vocabulary.texts).subspan(first, std::min(kBatch, vocabulary.texts.size() - first));
      spelled.clear();
      merged.clear();
      for (const std::string_view text : texts) {
        if (!text.empty() && utf8::is_valid(text)) symbols.append(text, spelled.values);
        spelled.close_row();
      }
      merger.merge(spelled, merged);
      for (size_t row = 0; row < texts.size(); ++row) {
        const auto id = static_cast<TokenId>(first + row);
        const bool is_reached = merged[row].size() == 1 && merged[row][0] == id;
        if (!is_reached && !texts[row].empty() && utf8::is_valid(texts[row]))
          tokens.push_back({texts[row], id});
      }
    }
    unreachable_texts_.reserve(tokens.size());
    for (TokenIndex::Token& token : tokens) {
      token.text = unreachable_texts_.emplace_back(token.text);
      keep_apart(token.text);
    }
    unreachable_ = TokenIndex(tokens);
  }

  // The shortcut is for whole pretokens only, so no cut may fall inside such a token, nor leave a part that
  // looks like one.
  void keep_apart(std::string_view text) {
    uint16_t before = 0;
    for (size_t at = 0; at < text.size(); at += utf8::char_size(text[at])) {
      const uint16_t code = CutFilter::code_of(utf8::decode(&text[at]).code_point);
      at == 0 ? cuts.forbid_before(code) : cuts.forbid_between(before, code);
      before = code;
    }
    if (utf8::is_continuation(text.back())) cuts.forbid_after(before);
  }

  std::vector<std::string> unreachable_texts_;
  TokenIndex unreachable_;
};

class ByteLevelEncoder final : public ModelEncoder, WordEncoder {
 public:
  explicit ByteLevelEncoder(const ByteLevelBpe& model)
      : model_(model), splitter_(model.pattern), merger_(model.table) {}

  void encode(std::string_view text, Buffer<TokenId>& ids) override {
    while (!text.empty()) {
      const bool is_last = chunk_.load(text) == text.size();
      Chunk::Masks& starts = splitter_.split(chunk_);
      size_t size = is_last ? chunk_.size() : splitter_.settled_size(chunk_);
      if (size == 0) {
        size = match_pretoken(model_.pattern, text);
        encode_uncached(text.substr(0, size), ids);
      } else {
        model_.cuts.add_cuts(chunk_, starts);
        cache_.encode(chunk_.data(), chunk_.list_bounds(starts, size), *this, ids);
      }
      text.remove_prefix(size);
    }
  }

 private:
  void encode_words(std::span<const std::string_view> words, Ragged<TokenId>& ids) override {
    symbols_.clear();
    for (const std::string_view word : words) {
      if (const std::optional<TokenId> id = model_.find_shortcut(word)) {
        symbols_.values.push_back(*id);
      } else {
        model_.symbols.append(word, symbols_.values);
      }
      symbols_.close_row();
    }
    merger_.merge(symbols_, ids);
  }

  void encode_uncached(std::string_view word, Buffer<TokenId>& ids) {
    Ragged<TokenId> encoded;
    encode_words({&word, 1}, encoded);
    ids.append(encoded[0]);
    symbols_ = {};  // The word may have been huge.
  }

  const ByteLevelBpe& model_;
  Chunk chunk_;
  Splitter splitter_;
  WordCache cache_;
  Ragged<TokenId> symbols_;
  Merger merger_;
};

std::unique_ptr<ModelEncoder> ByteLevelBpe::make_encoder() const {
  return std::make_unique<ByteLevelEncoder>(*this);
}

}  // namespace

std::unique_ptr<Model> make_byte_level_bpe(const BpeVocabulary& vocabulary, SplitPattern pattern) {
  simd::backend();
  const TokenIndex index(vocabulary.tokens);
  if (!index.is_one_to_one()) return nullptr;

  ByteVocabulary bytes;
  bytes.merges = index.resolve(vocabulary.merges);
  bytes.byte_ids.fill(MergeTable::kNoToken);
  size_t spelled_size = 0;
  for (const auto& [spelling, id] : vocabulary.tokens) {
    spelled_size += spelling.size();
    if (id >= bytes.texts.size()) bytes.texts.resize(id + 1);
  }
  Buffer<char> storage;
  char* out = storage.spare(spelled_size);
  for (const auto& [spelling, id] : vocabulary.tokens) {
    const std::string_view text = bytes.texts[id] = unspell(spelling, out);
    if (text.size() == 1) bytes.byte_ids[static_cast<uint8_t>(text[0])] = id;
    out += text.size();
  }

  auto model = std::make_unique<ByteLevelBpe>(bytes, pattern, vocabulary.ignore_merges);
  const bool has_substitute = vocabulary.unk_token.has_value() || vocabulary.byte_fallback;
  return has_substitute && model->symbols.lacks_bytes() ? nullptr : std::move(model);
}

}  // namespace tokenloom
