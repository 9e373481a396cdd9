#include <algorithm>
#include <bit>
#include <limits>

#include "tokenizer/load/loading.hpp"
#include "tokenizer/load/sentencepiece_file.hpp"
#include "tokenizer/normalize/edits.hpp"
#include "tokenizer/normalize/sentencepiece.hpp"
#include "tokenizer/scan.hpp"
#include "tokenizer/unigram/unigram.hpp"

namespace tokenloom {
namespace {

using Kind = ScoredVocabulary::Kind;
using Type = SentencePieceFile::Type;

Vocabulary vocabulary_of(const SentencePieceFile& file) {
  std::vector<Vocabulary::Piece> pieces;
  pieces.reserve(file.vocabulary.pieces.size());
  for (const auto& piece : file.vocabulary.pieces)
    pieces.push_back({piece.text, static_cast<TokenId>(pieces.size())});
  Vocabulary vocabulary(pieces);
  for (const auto& [text, id] : pieces) {
    const Kind kind = file.vocabulary.pieces[id].kind;
    if (kind != Kind::kControl && kind != Kind::kUnknown) continue;
    AddedToken token{std::string(text), id};
    token.special = token.templates_only = true;
    vocabulary.add(std::move(token));
  }
  return vocabulary;
}

Fingerprint fingerprint_of(const SentencePieceFile& file) {
  Fingerprint fingerprint;
  fingerprint.add("sentencepiece");
  const auto& [character_map, add_dummy_prefix, remove_extra, escape] = file.normalizer;
  fingerprint.add(hash_values(file.type, file.whitespace_as_suffix, add_dummy_prefix, remove_extra, escape));
  fingerprint.add(character_map);
  for (const auto& [text, score, kind] : file.vocabulary.pieces) {
    fingerprint.add(text);
    fingerprint.add(hash_values(std::bit_cast<uint32_t>(score), kind));
  }
  return fingerprint;
}

void build_unigram(const SentencePieceFile& file, SpaceRules spaces, Pipeline& pipeline) {
  // The reference starts its highest score at the smallest positive float, and so does this.
  float lowest = std::numeric_limits<float>::max();
  float highest = std::numeric_limits<float>::min();
  for (const auto& piece : file.vocabulary.pieces) {
    if (piece.kind != Kind::kNormal) continue;
    lowest = std::min(lowest, piece.score);
    highest = std::max(highest, piece.score);
  }
  UnigramSpec spec;
  spec.rules = UnigramSpec::Rules::kSentencePiece;
  spec.spaces = spaces;
  spec.unknown_id = file.unknown_id;
  spec.unknown_score = lowest - 10.0F;
  spec.byte_fallback = file.vocabulary.byte_fallback;
  for (TokenId id = 0; const auto& [text, score, kind] : file.vocabulary.pieces) {
    if (kind == Kind::kNormal) spec.pieces.push_back({text, id, score});
    if (kind == Kind::kUserDefined)
      spec.pieces.push_back({text, id, static_cast<float>(text.size()) * highest - 0.1});
    ++id;
  }
  auto [model, plain_model] = make_unigram(spec, *pipeline.vocabulary, special_pieces(*pipeline.vocabulary));
  if (!model) throw Unsupported("a Unigram model with scores this large");
  pipeline.model = std::move(model);
  pipeline.plain_model = std::move(plain_model);
  pipeline.preparation.steps.push_back(make_replace(std::string(kMetaspace), " "));
}

void build_bpe(const SentencePieceFile& file, SpaceRules spaces, Pipeline& pipeline) {
  const auto make_or_reject = [&](const ScoredVocabulary& vocabulary) {
    std::unique_ptr<Model> model = make_sentencepiece_bpe(vocabulary, spaces);
    if (!model)
      throw Unsupported("a BPE model with repeated or very long pieces, or a one-character control piece");
    return model;
  };
  pipeline.model = make_or_reject(file.vocabulary);
  const std::vector<TokenId> hidden = special_pieces(*pipeline.vocabulary);
  if (hidden.empty()) return;
  ScoredVocabulary plain = file.vocabulary;
  for (const TokenId id : hidden) {
    Kind& kind = plain.pieces[id].kind;
    if (kind == Kind::kNormal || kind == Kind::kUserDefined) kind = Kind::kControl;
  }
  pipeline.plain_model = make_or_reject(plain);
}

void build_pipeline(const SentencePieceFile& file, Pipeline& pipeline) {
  const SentencePieceFile::Normalization& rules = file.normalizer;
  if (file.type == Type::kWord) throw Unsupported("the model type 'word'");
  if (file.type == Type::kCharacter) throw Unsupported("the model type 'char'");
  if (file.whitespace_as_suffix) throw Unsupported("treat_whitespace_as_suffix");
  if (!rules.escape_whitespaces) throw Unsupported("escape_whitespaces=false");
  if (!file.denormalizer.character_map.empty()) throw Unsupported("a denormalizer");

  SentencePieceNormalization normalization{rules.character_map, {}, rules.remove_extra_whitespaces};
  for (const auto& piece : file.vocabulary.pieces) {
    if (piece.kind == Kind::kUserDefined) normalization.protected_pieces.push_back(piece.text);
  }
  SpaceRules spaces;
  if (rules.add_dummy_prefix) spaces.prefix = SpaceRules::Prefix::kAlways;
  if (!rules.character_map.empty() || rules.remove_extra_whitespaces) {
    // The prefix stays even if the map deletes the whole text, unless it is then removed as trailing.
    if (rules.add_dummy_prefix && !rules.remove_extra_whitespaces) {
      normalization.adds_prefix = true;
      spaces.prefix = SpaceRules::Prefix::kNever;
    }
    pipeline.normalizer.steps.push_back(make_sentencepiece_normalizer(normalization));
  }
  (file.type == Type::kBpe ? build_bpe : build_unigram)(file, spaces, pipeline);

  DecodeRules& decoding = pipeline.decode_rules;
  decoding.style = DecodeRules::Style::kSentencePiece;
  decoding.byte_fallback = file.vocabulary.byte_fallback;
  decoding.drops_leading_space = rules.add_dummy_prefix || rules.remove_extra_whitespaces;
  decoding.drops_all_leading_spaces = rules.remove_extra_whitespaces;
  decoding.unknown_id = file.unknown_id;
  decoding.unknown_surface = file.unknown_surface;
}

}  // namespace

LoadedTokenizer load_sentencepiece(std::string_view bytes, const TokenAdditions& additions) {
  const SentencePieceFile file(bytes);
  Vocabulary vocabulary = vocabulary_of(file);
  const auto control_id = [&](std::string_view text) {
    const std::optional<TokenId> id = vocabulary.find(text);
    return id && file.vocabulary.pieces[*id].kind == Kind::kControl ? id : std::nullopt;
  };
  LoadedTokenizer loaded;
  loaded.eos_id = control_id(file.eos_piece);
  loaded.pad_id = control_id(file.pad_piece);
  finish_vocabulary(std::move(vocabulary), additions, fingerprint_of(file), loaded);
  try_native(loaded, [&](Pipeline& pipeline) { build_pipeline(file, pipeline); });
  return loaded;
}

}  // namespace tokenloom
