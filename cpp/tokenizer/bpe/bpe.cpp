#include "tokenizer/bpe/bpe.hpp"

namespace tokenloom {

std::unique_ptr<Model> make_byte_level_bpe(const BpeVocabulary&, SplitPattern) { return nullptr; }
std::unique_ptr<Model> make_metaspace_bpe(const BpeVocabulary&, SpaceRules) { return nullptr; }
std::unique_ptr<Model> make_sentencepiece_bpe(const ScoredVocabulary&, SpaceRules) { return nullptr; }

}  // namespace tokenloom
