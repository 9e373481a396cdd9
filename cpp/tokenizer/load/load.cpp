#include "tokenizer/load/load.hpp"

#include <algorithm>

#include "io/local_file.hpp"
#include "tokenizer/load/loading.hpp"
#include "tokenizer/scan.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

std::string sentinel_spelling(size_t k) { return "<extra_id_" + std::to_string(k) + ">"; }

uint64_t with_added_tokens(Fingerprint fingerprint, const Vocabulary& vocabulary) {
  std::vector<AddedToken> tokens = vocabulary.added_tokens();
  std::ranges::stable_sort(tokens, {}, &AddedToken::id);
  for (const AddedToken& token : tokens) {
    fingerprint.add(token.spelling);
    fingerprint.add(hash_values(token.id, token.special, token.normalized, token.lstrip, token.rstrip,
                                token.single_word, token.templates_only));
  }
  return fingerprint.value();
}

// Returns whether anything changed.
bool make_special(const std::string& spelling, Vocabulary& vocabulary) {
  if (spelling.empty() || !utf8::is_valid(spelling)) {
    throw RecipeError("add_tokens: a token must be UTF-8 text of at least one character");
  }
  const TokenId id = vocabulary.find(spelling).value_or(vocabulary.size());
  const AddedToken* known = vocabulary.added_token(id);
  if (known != nullptr && known->special && !known->templates_only) return false;
  AddedToken token = known != nullptr ? *known : AddedToken{spelling, id};
  token.special = true;
  token.templates_only = false;
  vocabulary.add(std::move(token));
  return true;
}

}  // namespace

std::optional<TokenId> find_sentinel(const Vocabulary& vocabulary, size_t k) {
  const std::optional<TokenId> id = vocabulary.find(sentinel_spelling(k));
  return id ? id : vocabulary.find(std::string(kMetaspace) + sentinel_spelling(k));
}

void finish_vocabulary(Vocabulary vocabulary, const TokenAdditions& additions, Fingerprint fingerprint,
                       LoadedTokenizer& loaded) {
  loaded.base_fingerprint = with_added_tokens(fingerprint, vocabulary);
  const auto add = [&](const std::string& spelling) {
    if (make_special(spelling, vocabulary)) loaded.additions.push_back(spelling);
  };
  for (const std::string& spelling : additions.tokens) add(spelling);
  for (size_t k = additions.extra_ids; k-- > 0;) {
    const std::optional<TokenId> id = find_sentinel(vocabulary, k);
    add(id ? std::string(*vocabulary.spelling(*id)) : sentinel_spelling(k));
  }
  loaded.fingerprint = with_added_tokens(fingerprint, vocabulary);
  loaded.vocabulary = std::make_shared<const Vocabulary>(std::move(vocabulary));
}

std::vector<TokenId> special_pieces(const Vocabulary& vocabulary) {
  std::vector<TokenId> ids;
  for (const AddedToken& token : vocabulary.added_tokens()) {
    if (!token.special || token.templates_only) continue;
    const bool is_one_character = token.spelling.size() == utf8::char_size(token.spelling[0]);
    if (!is_one_character && vocabulary.find_piece(token.spelling) == token.id) ids.push_back(token.id);
  }
  std::ranges::sort(ids);
  return ids;
}

std::shared_ptr<const Tokenizer> open_tokenizer(const std::string& path, const TokenAdditions& additions) {
  const std::string bytes = read_local_file(path);
  LoadedTokenizer loaded;
  try {
    loaded = (path.ends_with(".json") ? load_tokenizer_json : load_sentencepiece)(bytes, additions);
  } catch (const DataError& error) {
    throw DataError(path + ": " + error.what());
  }
  if (loaded.tokenizer) return loaded.tokenizer;
  throw RecipeError(path + ": the engine does not implement " + loaded.unsupported +
                    "; the Python package runs such a tokenizer through the reference library");
}

}  // namespace tokenloom
