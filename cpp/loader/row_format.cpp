#include "loader/row_format.hpp"

#include "batching/encoder_batchers.hpp"
#include "batching/kept_batcher.hpp"
#include "batching/preference_batcher.hpp"
#include "tokenloom/causal_rows.hpp"

namespace tokenloom {
namespace {

std::shared_ptr<const Batcher> document_batcher(const Spec& spec) {
  if (spec.option("layout")->text("kind") == "records") return record_batcher();
  if (spec.has("preference")) return preference_batcher(spec);
  if (spec.has("targets_len")) return seq2seq_batcher(spec);
  auto inputs =
      spec.has("text_forms") ? text_pair_batcher(spec) : causal_batcher(spec, spec.count("seq_len"));
  return spec.has("token_roles") ? mlm_batcher(spec, std::move(inputs)) : inputs;
}

}  // namespace

std::shared_ptr<const RowFormat> row_format(const Spec& spec) {
  if (spec.has("denoisers"))
    return std::make_shared<RowFormat>(RowFormat{example_layout(spec), example_batcher(spec)});
  return std::make_shared<RowFormat>(
      RowFormat{document_layout(spec), with_kept_fields(document_batcher(spec), spec)});
}

std::shared_ptr<const RowFormat> causal_rows(const CausalOptions& options) {
  constexpr const char* kKinds[] = {"concat", "pad", "best_fit"};
  constexpr const char* kOverflows[] = {"split", "crop", "truncate", "drop"};
  if (options.arrangement == CausalOptions::Arrangement::kSingle &&
      options.overflow == Fit::Overflow::kKeep) {
    throw RecipeError("one document a row needs a rule for documents that are too long");
  }
  Json::Array split_sources;
  for (const bool is_split : options.split_sources) split_sources.emplace_back(is_split);
  const Json::Object layout = {{"kind", kKinds[static_cast<size_t>(options.arrangement)]},
                               {"overflow", kOverflows[static_cast<size_t>(options.overflow)]},
                               {"stride", options.stride > 0 ? Json(options.stride) : Json()},
                               {"side", options.pad_left ? "left" : "right"}};
  return row_format(Spec(
      Json::Object{{"layout", layout},
                   {"objective", Json::Object{{"features", options.seqio ? "seqio" : "transformers"}}},
                   {"seq_len", options.seq_len},
                   {"split_sources", std::move(split_sources)},
                   {"row_bos", options.row_bos ? Json(*options.row_bos) : Json()},
                   {"pad", options.pad_id},
                   {"ignore_index", options.ignore_index},
                   {"next_token_targets", options.next_token_targets},
                   {"boundaries", options.boundaries},
                   {"source_ids", !options.source_ids.empty()},
                   {"source_numbers", Json::Array(options.source_ids.begin(), options.source_ids.end())}}));
}

}  // namespace tokenloom
