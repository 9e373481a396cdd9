#include "tokenizer/wordpiece/wordpiece.hpp"

#include <algorithm>

#include "tokenizer/byte_trie.hpp"
#include "tokenizer/cache/word_cache.hpp"
#include "tokenizer/word_scanner.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

constexpr uint32_t kEndsWord = unicode::kSpace | unicode::kBertPunctuation;

// Words that are encoded together.
struct WordBatch {
  struct Word {
    ByteTrie::Search rest;
    TokenId* ids;  // With room for one for each byte.
    TokenId* ids_end;
    size_t text;  // The number of the text that it is in.
  };

  Buffer<Word> words;
  Buffer<Word*> unfinished;
  Buffer<ByteTrie::Search*> searches;
  Buffer<TokenId> ids;
};

class WordPiece final : public Model {
 public:
  WordPiece(const WordPieceSpec& spec, std::span<const TokenId> hidden)
      : properties_(spec.properties),
        unknown_id_(spec.unknown_id),
        max_word_characters_(spec.max_word_characters) {
    std::vector<ByteTrie::Entry> entries;
    entries.reserve(spec.pieces.size());
    for (const auto& [text, id] : spec.pieces) {
      if (!std::ranges::binary_search(hidden, id)) entries.push_back({text, id});
    }
    trie_ = ByteTrie(std::move(entries));
    continuation_ = trie_.root();
    const auto step = [this](char byte) { return trie_.step(continuation_, byte); };
    if (!std::ranges::all_of(spec.continuation_prefix, step)) continuation_ = {};
  }

  std::unique_ptr<ModelEncoder> make_encoder() const override;

  // The whole algorithm, for any text.
  void encode(std::string_view text, Buffer<TokenId>& ids) const {
    if (properties_ == nullptr) {
      return encode_word(text, text.size() - std::ranges::count_if(text, utf8::is_continuation), ids);
    }
    for_each_word(text,
                  [&](std::string_view word, size_t characters) { encode_word(word, characters, ids); });
  }

  // The same for many short texts, each with a readable byte after it. They get their next pieces in turn.
  void encode(std::span<const std::string_view> texts, WordBatch& batch, Ragged<TokenId>& ids) const {
    size_t bytes = 0;
    for (const std::string_view text : texts) bytes += text.size();
    WordBatch::Word* const words = batch.words.spare(bytes);
    WordBatch::Word** const unfinished = batch.unfinished.spare(bytes);
    ByteTrie::Search** const searches = batch.searches.spare(bytes);
    TokenId* room = batch.ids.spare(bytes);
    size_t count = 0;
    size_t left = 0;
    for (size_t text = 0; text < texts.size(); ++text) {
      for_each_word(texts[text], [&](std::string_view word, size_t characters) {
        const bool is_too_long = characters > max_word_characters_;
        words[count] = {
            {word.data(), word.size(), is_too_long ? ByteTrie::Node() : trie_.root()}, room, room, text};
        unfinished[left++] = &words[count++];
        room += word.size();
      });
    }
    while (left > 0) {
      for (size_t index = 0; index < left; ++index) searches[index] = &unfinished[index]->rest;
      trie_.find_longest_prefixes({searches, left});
      size_t kept = 0;
      for (WordBatch::Word* word : std::span(unfinished, left)) {
        unfinished[kept] = word;
        kept += take_piece(*word) ? 1 : 0;
      }
      left = kept;
    }
    const WordBatch::Word* word = words;
    for (size_t text = 0; text < texts.size(); ++text) {
      for (; word != words + count && word->text == text; ++word)
        ids.values.append({word->ids, word->ids_end});
      ids.close_row();
    }
  }

 private:
  // Returns whether some of the word is left.
  bool take_piece(WordBatch::Word& word) const {
    const auto [size, id] = word.rest.match;
    if (size == 0) {
      word.ids[0] = unknown_id_;
      word.ids_end = word.ids + 1;
      return false;
    }
    *word.ids_end++ = id;
    word.rest = {word.rest.text + size, word.rest.size - size, continuation_};
    return word.rest.size > 0;
  }

  // Calls `visit(word, characters)`, never with an empty one.
  template <typename Visit>
  void for_each_word(std::string_view text, const Visit& visit) const {
    const unicode::PropertyTable& table = *properties_;
    size_t begin = 0;
    size_t characters = 0;
    for (size_t at = 0; at < text.size();) {
      const auto [code_point, size] = utf8::decode(&text[at]);
      if (const unicode::CharInfo info = table[code_point]; info.has(kEndsWord)) {
        if (characters > 0) visit(text.substr(begin, at - begin), characters);
        if (!info.has(unicode::kSpace)) visit(text.substr(at, size), 1);
        begin = at + size;
        characters = 0;
      } else {
        ++characters;
      }
      at += size;
    }
    if (characters > 0) visit(text.substr(begin), characters);
  }

  void encode_word(std::string_view word, size_t characters, Buffer<TokenId>& ids) const {
    const size_t before = ids.size();
    for (ByteTrie::Node from = trie_.root(); !word.empty(); from = continuation_) {
      const auto [size, id] = trie_.longest_prefix(word, from);
      if (size == 0 || characters > max_word_characters_) {
        ids.resize(before);
        ids.push_back(unknown_id_);
        return;
      }
      ids.push_back(id);
      word.remove_prefix(size);
    }
  }

  const unicode::PropertyTable* properties_;
  ByteTrie trie_;
  ByteTrie::Node continuation_;
  TokenId unknown_id_;
  size_t max_word_characters_;
};

// The cache's words are cut at ASCII only, and take the spaces before them along. The model does the rest.
CutTable make_cuts() {
  constexpr uint8_t kAfterSpace = 1;
  constexpr uint8_t kInsideWord = 2;
  CutTable cuts;
  for (char32_t byte = 0; byte < cuts.left.size(); ++byte) {
    const unicode::CharInfo info = unicode::PropertyTable::get()[byte];
    cuts.left[byte] = info.has(unicode::kSpace) ? kAfterSpace : info.has(kEndsWord) ? 0 : kInsideWord;
    cuts.right[byte] = info.has(kEndsWord) ? kAfterSpace : kAfterSpace | kInsideWord;
  }
  return cuts;
}

class WordPieceEncoder final : public ModelEncoder, WordEncoder {
 public:
  explicit WordPieceEncoder(const WordPiece& model) : model_(model) {}

  void encode(std::string_view text, Buffer<TokenId>& ids) override {
    scanner_.start(" ", text);
    scanner_.scan(
        [&](const char* base, std::span<const uint16_t> bounds) { cache_.encode(base, bounds, *this, ids); },
        [&](std::string_view word) { model_.encode(word, ids); });
  }

 private:
  void encode_words(std::span<const std::string_view> words, Ragged<TokenId>& ids) override {
    model_.encode(words, batch_, ids);
  }

  const WordPiece& model_;
  WordScanner scanner_{make_cuts()};
  WordCache cache_;
  WordBatch batch_;
};

class OneWordEncoder final : public ModelEncoder {
 public:
  explicit OneWordEncoder(const WordPiece& model) : model_(model) {}

  void encode(std::string_view text, Buffer<TokenId>& ids) override { model_.encode(text, ids); }

 private:
  const WordPiece& model_;
};

std::unique_ptr<ModelEncoder> WordPiece::make_encoder() const {
  if (properties_ == nullptr) return std::make_unique<OneWordEncoder>(*this);
  return std::make_unique<WordPieceEncoder>(*this);
}

// The pre-tokenizer cuts a spelling such as [CLS] apart, so the model can never yield it.
bool is_reachable(std::string_view piece, const WordPieceSpec& spec) {
  if (piece.starts_with(spec.continuation_prefix)) piece.remove_prefix(spec.continuation_prefix.size());
  for (size_t at = 0; spec.properties != nullptr && at < piece.size(); at += utf8::char_size(piece[at])) {
    if ((*spec.properties)[utf8::decode(&piece[at]).code_point].has(kEndsWord)) return false;
  }
  return true;
}

}  // namespace

ModelPair make_wordpiece(const WordPieceSpec& spec, std::span<const TokenId> special) {
  ModelPair models{std::make_unique<WordPiece>(spec, std::span<const TokenId>()), nullptr};
  const bool yields_special = std::ranges::any_of(spec.pieces, [&](const Vocabulary::Piece& piece) {
    return std::ranges::binary_search(special, piece.id) && is_reachable(piece.text, spec);
  });
  if (yields_special) models.plain_model = std::make_unique<WordPiece>(spec, special);
  return models;
}

}  // namespace tokenloom
