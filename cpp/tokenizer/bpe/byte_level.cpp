#include <algorithm>
#include <string>

#include "simd/backend.hpp"
#include "tokenizer/bpe/bpe.hpp"
#include "tokenizer/bpe/byte_symbols.hpp"
#include "tokenizer/bpe/merger.hpp"
#include "tokenizer/bpe/token_index.hpp"
#include "tokenizer/byte_spelling.hpp"
#include "tokenizer/cache/word_cache.hpp"
#include "tokenizer/regex/piece_walker.hpp"
#include "tokenizer/split/matcher.hpp"
#include "tokenizer/split/splitter.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

static_assert(Chunk::kPadding >= WordCache::kPadding);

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
  ByteLevelBpe(const ByteVocabulary& vocabulary, ByteSplitting splitting, bool ignore_merges)
      : table(vocabulary.merges), symbols(vocabulary, table, cuts), splitting_(std::move(splitting)) {
    const auto* compiled = std::get_if<1>(&splitting_);
    has_broken_words_ = compiled != nullptr && (*compiled)->cuts_inside_characters();
    if (ignore_merges) find_unreachable(vocabulary);
  }

  std::unique_ptr<ModelEncoder> make_encoder() const override;

  // The token that `ignore_merges` gives a pretoken, if merging would give something else.
  std::optional<TokenId> find_shortcut(std::string_view word) const {
    return unreachable_texts_.empty() ? std::nullopt : unreachable_.find(word);
  }

  void append_symbols(std::string_view word, Buffer<TokenId>& out) const {
    has_broken_words_ && !utf8::is_valid(word) ? symbols.append_broken(word, out) : symbols.append(word, out);
  }

  // Cuts could make what looks like a shortcut's token out of a word with a part of a character.
  bool may_cut() const { return !has_broken_words_ || unreachable_texts_.empty(); }

  MergeTable table;
  CutFilter cuts;
  ByteSymbols symbols;

 private:
  bool can_be_word(std::string_view text) const {
    return !text.empty() && (has_broken_words_ || utf8::is_valid(text));
  }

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
        if (can_be_word(text)) append_symbols(text, spelled.values);
        spelled.close_row();
      }
      merger.merge(spelled, merged);
      for (size_t row = 0; row < texts.size(); ++row) {
        const auto id = static_cast<TokenId>(first + row);
        const bool is_reached = merged[row].size() == 1 && merged[row][0] == id;
        if (!is_reached && can_be_word(texts[row])) tokens.push_back({texts[row], id});
      }
    }
    unreachable_texts_.reserve(tokens.size());
    for (TokenIndex::Token& token : tokens) {
      token.text = unreachable_texts_.emplace_back(token.text);
      if (!has_broken_words_) keep_apart(token.text);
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

  ByteSplitting splitting_;
  bool has_broken_words_ = false;  // Whether a pretoken can start or end inside a character.
  std::vector<std::string> unreachable_texts_;
  TokenIndex unreachable_;
};

// Encodes the pretokens that a subclass finds.
class ByteLevelEncoder : public ModelEncoder, WordEncoder {
 protected:
  explicit ByteLevelEncoder(const ByteLevelBpe& model) : model_(model), merger_(model.table) {}

  // The first `size` bytes of the chunk.
  void encode_chunk(Chunk::Masks& starts, size_t size, Buffer<TokenId>& ids) {
    if (model_.may_cut()) model_.cuts.add_cuts(chunk_, starts);
    cache_.encode(chunk_.data(), chunk_.list_bounds(starts, size), *this, ids);
  }

  void encode_uncached(std::string_view word, Buffer<TokenId>& ids) {
    Ragged<TokenId> encoded;
    encode_words({&word, 1}, encoded);
    ids.append(encoded[0]);
    symbols_ = {};  // The word may have been huge.
  }

  Chunk chunk_;

 private:
  void encode_words(std::span<const std::string_view> words, Ragged<TokenId>& ids) override {
    symbols_.clear();
    for (const std::string_view word : words) {
      if (const std::optional<TokenId> id = model_.find_shortcut(word)) {
        symbols_.values.push_back(*id);
      } else {
        model_.append_symbols(word, symbols_.values);
      }
      symbols_.close_row();
    }
    merger_.merge(symbols_, ids);
  }

  const ByteLevelBpe& model_;
  WordCache cache_;
  Ragged<TokenId> symbols_;
  Merger merger_;
};

class ScanningEncoder final : public ByteLevelEncoder {
 public:
  ScanningEncoder(const ByteLevelBpe& model, SplitPattern pattern)
      : ByteLevelEncoder(model), pattern_(pattern), splitter_(pattern) {}

  void encode(std::string_view text, Buffer<TokenId>& ids) override {
    while (!text.empty()) {
      const bool is_last = chunk_.load(text) == text.size();
      Chunk::Masks& starts = splitter_.split(chunk_);
      size_t size = is_last ? chunk_.size() : splitter_.settled_size(chunk_);
      if (size == 0) {
        size = match_pretoken(pattern_, text);
        encode_uncached(text.substr(0, size), ids);
      } else {
        encode_chunk(starts, size, ids);
      }
      text.remove_prefix(size);
    }
  }

 private:
  SplitPattern pattern_;
  Splitter splitter_;
};

class CompiledEncoder final : public ByteLevelEncoder {
 public:
  CompiledEncoder(const ByteLevelBpe& model, const regex::Pretokenizer& pretokenizer)
      : ByteLevelEncoder(model), walker_(pretokenizer) {}

  void encode(std::string_view text, Buffer<TokenId>& ids) override {
    walker_.walk(
        text, chunk_, [&](Chunk::Masks& starts, size_t size) { encode_chunk(starts, size, ids); },
        [&](std::string_view word) { encode_uncached(word, ids); });
  }

 private:
  regex::PieceWalker walker_;
};

std::unique_ptr<ModelEncoder> ByteLevelBpe::make_encoder() const {
  if (const auto* compiled = std::get_if<1>(&splitting_))
    return std::make_unique<CompiledEncoder>(*this, **compiled);
  return std::make_unique<ScanningEncoder>(*this, std::get<SplitPattern>(splitting_));
}

}  // namespace

std::unique_ptr<Model> make_byte_level_bpe(const BpeVocabulary& vocabulary, ByteSplitting splitting) {
  simd::backend();
  const TokenIndex index(vocabulary.tokens);
  if (!index.is_one_to_one()) return nullptr;

  ByteVocabulary bytes;
  bytes.merges =
      vocabulary.merges_by_id ? index.derive_merges(vocabulary.tokens) : index.resolve(vocabulary.merges);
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

  auto model = std::make_unique<ByteLevelBpe>(bytes, std::move(splitting), vocabulary.ignore_merges);
  const bool has_substitute = vocabulary.unk_token.has_value() || vocabulary.byte_fallback;
  return has_substitute && model->symbols.lacks_bytes() ? nullptr : std::move(model);
}

}  // namespace tokenloom
