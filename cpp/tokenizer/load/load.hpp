#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tokenizer/vocabulary.hpp"
#include "tokenloom/tokenizer.hpp"

namespace tokenloom {

struct LoadedTokenizer {
  std::shared_ptr<const Vocabulary> vocabulary;
  // Null if a part of the pipeline is one that the engine cannot match exactly. `unsupported` names it.
  std::shared_ptr<const Tokenizer> tokenizer;
  std::string unsupported;

  // What the post-processor puts around a text.
  std::vector<TokenId> ids_before;
  std::vector<TokenId> ids_after;
  // Only a .model and a file of `tokenizers` 1 name these.
  std::optional<TokenId> eos_id;
  std::optional<TokenId> pad_id;

  // The additions, spelled out, without those that changed nothing.
  std::vector<std::string> additions;
  // Hashes of what decides a text's ids, with and without the additions. Stores keep them.
  uint64_t fingerprint = 0;
  uint64_t base_fingerprint = 0;
};

// Each takes a file's bytes, which need not outlive the call, and throws DataError if they are damaged.
LoadedTokenizer load_tokenizer_json(std::string_view bytes, const TokenAdditions& additions = {});
LoadedTokenizer load_sentencepiece(std::string_view bytes, const TokenAdditions& additions = {});

// The id of <extra_id_k>, which some SentencePiece vocabularies spell with a U+2581 in front.
std::optional<TokenId> find_sentinel(const Vocabulary& vocabulary, size_t k);

}  // namespace tokenloom
