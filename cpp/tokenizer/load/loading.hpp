#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/hash.hpp"
#include "tokenizer/load/load.hpp"
#include "tokenizer/native_tokenizer.hpp"
#include "tokenizer/unsupported.hpp"

// What the readers of the two file formats share.
namespace tokenloom {

// Stores keep these hashes, so what is added to one, and in which order, can never change.
class Fingerprint {
 public:
  void add(std::string_view bytes) { add(hash_bytes(bytes)); }
  void add(uint64_t value) { state_ = scramble(state_ + 0x9e3779b97f4a7c15) ^ value; }
  uint64_t value() const { return scramble(state_); }

 private:
  uint64_t state_ = 0;
};

// Adds `additions` to the file's own vocabulary, and fills in the vocabulary and fingerprints of `loaded`.
// `fingerprint` covers all but the added tokens.
void finish_vocabulary(Vocabulary vocabulary, const TokenAdditions& additions, Fingerprint fingerprint,
                       LoadedTokenizer& loaded);

// The model's pieces that users' words must not become: the special tokens of more than one character.
std::vector<TokenId> special_pieces(const Vocabulary& vocabulary);

// Sets `loaded.tokenizer` from `build(pipeline)`, or `loaded.unsupported` if that throws Unsupported.
template <typename Build>
void try_native(LoadedTokenizer& loaded, const Build& build) {
  try {
    Pipeline pipeline;
    pipeline.vocabulary = loaded.vocabulary;
    build(pipeline);
    loaded.tokenizer = make_native_tokenizer(std::move(pipeline));
    if (!loaded.tokenizer) throw Unsupported("added tokens that its normalizer makes empty or alike");
  } catch (const Unsupported& part) {
    loaded.unsupported = part.what();
  }
}

}  // namespace tokenloom
