#include "tokenizer/bpe/char_model.hpp"

#include <algorithm>
#include <string>

#include "simd/backend.hpp"
#include "tokenizer/bpe/char_cuts.hpp"
#include "tokenizer/bpe/char_symbols.hpp"
#include "tokenizer/bpe/merger.hpp"
#include "tokenizer/cache/word_cache.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

struct CharModel final : Model {
  CharModel(const CharVocabulary& vocabulary, SpaceRules spaces)
      : prefix(spaces.prefix),
        table(vocabulary.merges),
        symbols(vocabulary, table),
        cuts(vocabulary, spaces.split),
        replacements(vocabulary.replacements),
        fused(vocabulary.fuse_unknown && vocabulary.byte_ids.empty() ? vocabulary.unknown
                                                                     : MergeTable::kNoToken) {}

  std::unique_ptr<ModelEncoder> make_encoder() const override;

  SpaceRules::Prefix prefix;
  MergeTable table;
  CharSymbols symbols;
  CharCuts cuts;
  std::unordered_map<TokenId, std::vector<TokenId>> replacements;
  TokenId fused;  // A run of this id counts once.
};

class CharEncoder final : public ModelEncoder, WordEncoder {
 public:
  explicit CharEncoder(const CharModel& model) : model_(model), merger_(model.table) {}

  void encode(std::string_view text, Buffer<TokenId>& ids) override {
    if (text.empty()) return;
    const size_t start = ids.size();
    if (!encode_plain(text, ids)) {
      ids.resize(start);
      encode_plain(with_plain_spaces(text), ids);
    }
    if (model_.fused == MergeTable::kNoToken) return;
    const auto both_fused = [this](TokenId left, TokenId right) {
      return left == right && left == model_.fused;
    };
    ids.resize(std::unique(ids.begin() + start, ids.end(), both_fused) - ids.begin());
  }

 private:
  // Gives up, and returns false, if the text holds a U+2581.
  bool encode_plain(std::string_view text, Buffer<TokenId>& ids) {
    using Prefix = SpaceRules::Prefix;
    bool add_space =
        model_.prefix == Prefix::kAlways || (model_.prefix == Prefix::kUnlessPresent && text[0] != ' ');
    // The start of a word that has filled a chunk. The next chunk starts at the last character seen of it.
    std::string long_word;
    for (; !text.empty(); add_space = false) {
      const bool is_last = chunk_.load(text, add_space) == text.size();
      if (chunk_.holds(kSpaceMarkCode)) return false;
      model_.cuts.find(chunk_, cuts_);
      size_t size = is_last ? chunk_.size() : previous_bit(cuts_, chunk_.size());
      if (size == 0) {
        size = utf8::previous(chunk_.data() + chunk_.size()) - chunk_.data();
        long_word.append(chunk_.data(), size);
      } else {
        std::span<const uint16_t> bounds = chunk_.list_bounds(cuts_, size);
        if (!long_word.empty()) {
          encode_uncached(long_word.append(chunk_.data(), bounds[1]), ids);
          long_word.clear();
          bounds = bounds.subspan(1);
        }
        cache_.encode(chunk_.data(), bounds, *this, ids);
      }
      text.remove_prefix(add_space ? size - 1 : size);
    }
    return true;
  }

  void encode_words(std::span<const std::string_view> words, Ragged<TokenId>& ids) override {
    symbols_.clear();
    for (const std::string_view word : words) {
      model_.symbols.append(word, symbols_.values);
      symbols_.close_row();
    }
    if (model_.replacements.empty()) return merger_.merge(symbols_, ids);

    Ragged<TokenId> merged;
    merger_.merge(symbols_, merged);
    for (size_t row = 0; row < merged.size(); ++row) {
      for (const TokenId id : merged[row]) {
        const auto found = model_.replacements.find(id);
        found == model_.replacements.end() ? ids.values.push_back(id) : ids.values.append(found->second);
      }
      ids.close_row();
    }
  }

  void encode_uncached(std::string_view word, Buffer<TokenId>& ids) {
    Ragged<TokenId> encoded;
    encode_words({&word, 1}, encoded);
    ids.append(encoded[0]);
    symbols_ = {};  // The word was huge.
  }

  const CharModel& model_;
  Chunk chunk_;
  Chunk::Masks cuts_{};
  WordCache cache_;
  Ragged<TokenId> symbols_;
  Merger merger_;
};

std::unique_ptr<ModelEncoder> CharModel::make_encoder() const { return std::make_unique<CharEncoder>(*this); }

}  // namespace

std::unique_ptr<Model> make_char_model(const CharVocabulary& vocabulary, SpaceRules spaces) {
  simd::backend();
  return std::make_unique<CharModel>(vocabulary, spaces);
}

}  // namespace tokenloom
