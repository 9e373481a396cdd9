#include <algorithm>
#include <set>

#include "tokenizer/load/json_splits.hpp"
#include "tokenizer/normalize/edits.hpp"
#include "tokenizer/piecewise_model.hpp"
#include "tokenizer/scan.hpp"
#include "tokenizer/unigram/unigram.hpp"
#include "tokenizer/wordpiece/wordpiece.hpp"

namespace tokenloom {
namespace {

using Scheme = MetaspaceOptions::Scheme;

class Assembler {
 public:
  Assembler(const TokenizerJson& file, Pipeline& pipeline)
      : file_(file),
        pipeline_(pipeline),
        vocabulary_(*pipeline.vocabulary),
        normalizer_(steps_of(file.root["normalizer"])),
        splits_(steps_of(file.root["pre_tokenizer"])),
        has_normalized_tokens_(std::ranges::any_of(vocabulary_.added_tokens(), &AddedToken::normalized)) {}

  void assemble() {
    if (file_.model_type == "Unigram") {
      assemble_unigram();
    } else if (file_.model_type == "WordPiece") {
      assemble_wordpiece();
    } else if (file_.model_type != "BPE") {
      throw Unsupported("the model " + file_.model_type);
    } else if (has_byte_level(splits_)) {
      const ByteSplitting splitting = naming_splits(
          [&] { return read_byte_level_splits(splits_, file_.properties(), pipeline_.preparation); });
      assemble_bpe([&](const BpeVocabulary& spec) { return make_byte_level_bpe(spec, splitting); });
    } else {
      const SpaceRules spaces = read_spaces();
      if (flag_or(file_.model["ignore_merges"], false)) throw Unsupported("ignore_merges without ByteLevel");
      assemble_bpe([&](const BpeVocabulary& spec) { return make_metaspace_bpe(spec, spaces); });
    }
    if (pieces_ != nullptr) take_piece_by_piece();
    pipeline_.normalizer = read_normalizer(normalizer_, file_.properties());
  }

 private:
  [[noreturn]] void reject_splits() const {
    reject_step(file_.model_type + " model with the pre-tokenizer", file_.root["pre_tokenizer"]);
  }

  template <typename Read>
  std::invoke_result_t<Read> naming_splits(const Read& read) const {
    try {
      return read();
    } catch (const Unsupported& cause) {
      reject_step("pre-tokenizer with " + std::string(cause.what()) + ",", file_.root["pre_tokenizer"]);
    }
  }

  // For steps that the model cannot do itself.
  void cut_first(Steps steps) {
    pieces_ = naming_splits([&] { return compile_splits(steps, file_.properties()); });
  }

  void take_piece_by_piece() {
    for (std::unique_ptr<const Model>* model : {&pipeline_.model, &pipeline_.plain_model}) {
      if (*model) *model = make_piecewise_model(pieces_, unigram_preparation(), std::move(*model));
    }
  }

  NormalizerPtr unigram_preparation() const {
    return file_.model_type == "Unigram" ? make_replace(std::string(kMetaspace), " ") : nullptr;
  }

  // For the models that read a space as U+2581, which is right only where the pipeline leaves none.
  SpaceRules read_spaces() {
    const Steps splits = splits_;
    if (!splits.empty() && is_type(*splits.back(), "Metaspace")) return read_last_metaspace();
    if (!splits.empty() && is_type(*splits[0], "Metaspace")) {
      read_first_metaspace();
      return {};
    }
    const bool replaces_spaces =
        !normalizer_.empty() && is_literal_replace(*normalizer_.back(), " ", kMetaspace);
    if (!replaces_spaces && !removes_spaces(splits)) reject_splits();
    // Gemma splits on spaces when none is left.
    const auto is_idle = [](const Json* step) {
      return is_type(*step, "Split") && is_text(step->at("pattern")["String"], " ") &&
             !flag_or((*step)["invert"], false);
    };
    if (!std::ranges::all_of(splits, is_idle)) cut_first(splits);
    // Unless something is sought in the normalized text, it need not be written out.
    if (has_normalized_tokens_ || pieces_ != nullptr) return {};
    normalizer_.pop_back();
    if (normalizer_.empty() || !is_type(*normalizer_.back(), "Prepend") ||
        normalizer_.back()->at("prepend").as_string() != kMetaspace) {
      return {};
    }
    normalizer_.pop_back();
    return {SpaceRules::Prefix::kAlways};
  }

  SpaceRules read_last_metaspace() {
    const auto [scheme, split] = read_metaspace("pre-tokenizer", *splits_.back());
    const Steps before = Steps(splits_).first(splits_.size() - 1);
    if (before.size() == 1 && is_type(*before[0], "WhitespaceSplit") && scheme == Scheme::kAlways && split) {
      pipeline_.preparation.steps.push_back(make_join_words());
    } else if (!before.empty()) {
      if (scheme == Scheme::kFirst) reject_splits();
      cut_first(before);
    }
    if (scheme == Scheme::kFirst) prefix_text_start();
    return {scheme == Scheme::kAlways ? SpaceRules::Prefix::kUnlessPresent : SpaceRules::Prefix::kNever,
            split};
  }

  // The steps after it see what it has written.
  void read_first_metaspace() {
    static const Json words =
        Json::parse(R"({"type": "Split", "pattern": {"String": "\u2581"}, "behavior": "MergedWithNext"})");
    const auto [scheme, split] = read_metaspace("pre-tokenizer", *splits_[0]);
    if (scheme == Scheme::kFirst) prefix_text_start();
    if (scheme == Scheme::kAlways) pipeline_.preparation.steps.push_back(make_leading_space(kMetaspace));
    pipeline_.preparation.steps.push_back(make_replace(" ", std::string(kMetaspace)));
    std::vector<const Json*> steps = splits_;
    steps[0] = &words;
    cut_first(Steps(steps).subspan(split ? 0 : 1));
  }

  void prefix_text_start() {
    if (!keeps_text_start(normalizer_) || (has_normalized_tokens_ && !normalizer_.empty())) {
      reject_step("Metaspace scheme 'first' after the normalizer", file_.root["normalizer"]);
    }
    pipeline_.first_preparation.steps.push_back(make_leading_space(kMetaspace));
  }

  BpeVocabulary read_bpe() const {
    const Json& model = file_.model;
    if (!model["dropout"].is_null() && model["dropout"].as_double() != 0) throw Unsupported("BPE dropout");
    for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
      if (!model[affix].is_null() && !model[affix].as_string().empty()) {
        throw Unsupported(std::string("BPE with ") + affix);
      }
    }
    BpeVocabulary spec;
    spec.tokens.reserve(file_.pieces.size());
    for (const auto& [text, id] : file_.pieces) spec.tokens.push_back({text, id});
    spec.merges = file_.merges;
    spec.ignore_merges = flag_or(model["ignore_merges"], false);
    spec.merges_by_id = file_.has_ranks();
    spec.byte_fallback = flag_or(model["byte_fallback"], false);
    spec.fuse_unk = flag_or(model["fuse_unk"], false);
    if (!model["unk_token"].is_null()) spec.unk_token = model["unk_token"].as_string();
    return spec;
  }

  // The special tokens that this BPE model can yield. Real vocabularies have none.
  std::set<std::string, std::less<>> reachable_special_pieces(const BpeVocabulary& spec) const {
    const std::vector<TokenId> special = special_pieces(vocabulary_);
    std::set<std::string, std::less<>> reachable;
    std::array<bool, 256> is_first{};
    std::unique_ptr<ModelEncoder> encoder;
    for (const TokenId id : special) {
      const std::string_view text = *vocabulary_.spelling(id);
      is_first[static_cast<uint8_t>(text[0])] = true;
      if (!spec.ignore_merges || text == spec.unk_token) continue;
      if (!encoder) encoder = pipeline_.model->make_encoder();
      Buffer<TokenId> ids;
      encoder->encode(text, ids);
      if (std::ranges::count(ids, id) != 0) reachable.emplace(text);
    }
    for (const auto& [left, right] : spec.merges) {
      if (left.empty() || !is_first[static_cast<uint8_t>(left[0])]) continue;
      const std::string text = std::string(left).append(right);
      const std::optional<TokenId> id = vocabulary_.find_piece(text);
      if (id && std::ranges::binary_search(special, *id)) reachable.insert(text);
    }
    return reachable;
  }

  template <typename Make>
  void assemble_bpe(const Make& make) {
    const auto make_or_reject = [&](const BpeVocabulary& spec) {
      std::unique_ptr<Model> model = make(spec);
      if (!model)
        throw Unsupported("a BPE vocabulary with shared ids, or with unusual byte or unknown tokens");
      return model;
    };
    BpeVocabulary spec = read_bpe();
    pipeline_.model = make_or_reject(spec);
    const auto hidden = reachable_special_pieces(spec);
    if (hidden.empty()) return;
    std::erase_if(spec.tokens, [&](const auto& token) {
      return hidden.contains(token.text) && token.text != spec.unk_token;
    });
    std::erase_if(spec.merges, [&](const auto& merge) {
      return hidden.contains(merge.left) || hidden.contains(merge.right) ||
             hidden.contains(std::string(merge.left).append(merge.right));
    });
    pipeline_.plain_model = make_or_reject(spec);
  }

  void assemble_unigram() {
    UnigramSpec spec;
    spec.spaces = read_spaces();
    if (file_.model["unk_id"].is_null()) throw Unsupported("a Unigram model without unk_id");
    spec.unknown_id = as_token_id(file_.model["unk_id"]);
    if (spec.unknown_id >= file_.pieces.size()) throw DataError("its model's unk_id is not in 'vocab'");
    spec.byte_fallback = flag_or(file_.model["byte_fallback"], false);
    for (const auto& [text, id] : file_.pieces) spec.pieces.push_back({text, id, file_.scores[id]});
    spec.unknown_score = std::ranges::min(file_.scores) - 10;
    set_models(make_unigram(spec, vocabulary_, special_pieces(vocabulary_)));
    if (!pipeline_.model) throw Unsupported("a Unigram model with scores this large");
    if (pieces_ == nullptr) pipeline_.preparation.steps.push_back(unigram_preparation());
  }

  void assemble_wordpiece() {
    if (splits_.size() != 1 || !is_type(*splits_[0], "BertPreTokenizer")) cut_first(splits_);
    const std::string& unknown = file_.model.at("unk_token").as_string();
    const std::optional<TokenId> unknown_id = vocabulary_.find_piece(unknown);
    // The reference fails only at an unknown word, and releases have loaded such a file with other steps.
    if (!unknown_id && pieces_ != nullptr) throw Unsupported("a WordPiece model without its unknown token");
    if (!unknown_id) throw DataError("its model's unk_token '" + unknown + "' is not in 'vocab'");
    const WordPieceSpec spec{file_.pieces, *unknown_id,
                             file_.model.at("continuing_subword_prefix").as_string(),
                             file_.model.at("max_input_chars_per_word").as_count(),
                             pieces_ == nullptr ? &file_.properties() : nullptr};
    set_models(make_wordpiece(spec, special_pieces(vocabulary_)));
  }

  void set_models(ModelPair models) {
    pipeline_.model = std::move(models.model);
    pipeline_.plain_model = std::move(models.plain_model);
  }

  const TokenizerJson& file_;
  Pipeline& pipeline_;
  const Vocabulary& vocabulary_;
  std::vector<const Json*> normalizer_;
  const std::vector<const Json*> splits_;
  const bool has_normalized_tokens_;
  std::shared_ptr<const regex::Pretokenizer> pieces_;  // Null if the model cuts the text itself.
};

}  // namespace

void read_encoding_parts(const TokenizerJson& file, Pipeline& pipeline) {
  Assembler(file, pipeline).assemble();
}

}  // namespace tokenloom
