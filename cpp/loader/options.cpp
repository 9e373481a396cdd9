#include "loader/options.hpp"

#include <cmath>

#include "documents/transform.hpp"
#include "loader/row_format.hpp"
#include "order/mixture/phases.hpp"

namespace tokenloom {
namespace {

MixOptions mix_options(const Spec& spec) {
  MixOptions mix;
  mix.indexed = spec.option("order")->text("kind") == "indexed";
  mix.by_size = spec.flag("by_size");
  mix.version = spec.option("order")->count("version");
  mix.seed = static_cast<uint64_t>(spec.integer("signed_seed"));
  const std::optional<Spec> shuffle = spec.option("shuffle");
  mix.shuffle = shuffle.has_value();
  if (shuffle) mix.window = {shuffle->count("documents"), shuffle->count("bytes")};
  mix.in_turn = spec.flag("in_turn");
  mix.by_documents = spec.text("mix_by") == "documents";
  mix.run_length = spec.count("run_length");
  mix.epochs = spec.limit("epochs");
  const std::string stop = spec.text("stop");
  if (stop != "each_once") mix.stop = stop == "first_exhausted" ? Stop::kFirstExhausted : Stop::kAllExhausted;
  mix.skip_bad_records = spec.text("on_error") == "skip";
  mix.lanes = spec.count("lanes");
  if (const std::optional<Spec> mixture = spec.option("mixture"))
    mix.phases = std::make_shared<Phases>(*mixture);
  return mix;
}

}  // namespace

LoaderOptions loader_options(const Spec& spec, std::shared_ptr<const Tokenizer> tokenizer) {
  LoaderOptions options;
  options.mix = mix_options(spec);
  if (spec.has("fim")) options.mix.transform = fill_in_the_middle(spec, std::move(tokenizer));
  if (spec.has("denoisers")) options.mix.transform = bare_documents(spec);
  options.format = row_format(spec);
  options.max_rows = spec.limit("max_rows");
  options.batch_size = spec.count("batch_size");
  options.rank = spec.count("dp_rank");
  options.ranks = spec.count("dp_size");
  options.drop_last = spec.flag("drop_last");
  options.threads = spec.count("threads");
  options.keep_rows = spec.flag("keep_rows");
  return options;
}

OrderSetup order_setup(const LoaderOptions& options, Workers& workers) {
  return {options.sources, options.mix, *options.format->layout, options.round, options.rank,
          options.ranks,   workers};
}

void check_options(const LoaderOptions& options) {
  const auto require = [](bool holds, const char* message) {
    if (!holds) throw RecipeError(message);
  };
  require(!options.sources.empty() && options.format, "a loader needs a source and a row format");
  for (const Source& source : options.sources) {
    require(source.documents || (source.input && source.encoder),
            "a source needs documents, or an input and an encoder");
    require(source.documents || !options.mix.indexed, "the indexed order needs tokenized sources");
    require(source.weight > 0 && std::isfinite(source.weight), "a weight must be positive and finite");
  }
  const MixOptions& mix = options.mix;
  require(options.batch_size > 0 && options.threads > 0 && mix.lanes > 0 && mix.run_length > 0,
          "batch_size, threads, lanes and run_length must be at least 1");
  require(options.rank < options.ranks, "the rank must be below the number of ranks");
  require(mix.lanes == 1 || !mix.epochs, "several lanes need an endless run");
}

}  // namespace tokenloom
