#include "rows/denoising_rows.hpp"

#include <algorithm>
#include <string>

namespace tokenloom {
namespace {

void check(const DenoisingOptions& options) {
  if (options.denoisers.empty() || options.example_len > options.inputs_len) {
    throw RecipeError("denoising needs a denoiser, and an example_len of at most seq_len");
  }
  uint64_t targets = 0;
  uint64_t spans = 0;
  for (const Denoiser& denoiser : options.denoisers) {
    const uint64_t length = denoiser.longest(options.example_len);
    if (length == 0) {
      throw RecipeError("inputs of " + std::to_string(options.example_len) +
                        " tokens leave no room for text beside a denoiser's prefix and the EOS: raise " +
                        (options.example_len < options.inputs_len ? "example_len" : "seq_len") +
                        " to at least " + std::to_string(denoiser.prefix.size() + 3));
    }
    targets = std::max(targets, denoiser.widest_targets(length));
    spans = std::max(spans, denoiser.plan(length, 0).spans);
  }
  if (spans > options.noise.sentinels.size()) {
    throw RecipeError("an example needs up to " + std::to_string(spans) +
                      " sentinels and the tokenizer has " + std::to_string(options.noise.sentinels.size()) +
                      ": give the tokenizer `extra_ids: " + std::to_string(spans) +
                      "`, and the model embeddings for them, or shorten the examples");
  }
  if (targets > options.targets_len) {
    throw RecipeError("an example's targets take up to " + std::to_string(targets) +
                      " tokens and targets_len is " + std::to_string(options.targets_len) +
                      ": set targets_len to at least " + std::to_string(targets));
  }
}

class DenoisingRows final : public RowFormat {
 public:
  explicit DenoisingRows(DenoisingOptions options) : options_(std::move(options)) {
    check(options_);
    options_.causal.seq_len = options_.inputs_len + options_.targets_len;
  }

  Fit fit() const override { return {Fit::Overflow::kKeep, options_.inputs_len, {}}; }

  std::unique_ptr<Layout> open(Mixer& mixer, const LayoutPosition& from) const override {
    return open_examples(mixer, from, options_);
  }

  Batch collate(std::span<const Row> rows) const override { return collate_examples(rows, options_, pool_); }

 private:
  DenoisingOptions options_;
  ArrayPool pool_;
};

class BareDocuments final : public DocumentTransform {
 public:
  BareDocuments(std::optional<TokenId> bos, TokenId eos, bool keep_eos)
      : bos_(bos), eos_(eos), keep_eos_(keep_eos) {}

  void apply(Document& document) const override {
    document.loss = nullptr;
    detach_marks(document, bos_, eos_);
    document.bos = std::nullopt;
    document.eos = keep_eos_ ? std::optional(eos_) : std::nullopt;
  }

 private:
  const std::optional<TokenId> bos_;
  const TokenId eos_;
  const bool keep_eos_;
};

}  // namespace

std::shared_ptr<const RowFormat> denoising_rows(DenoisingOptions options) {
  return std::make_shared<DenoisingRows>(std::move(options));
}

std::shared_ptr<const DocumentTransform> bare_documents(std::optional<TokenId> bos, TokenId eos,
                                                        bool keep_eos) {
  return std::make_shared<BareDocuments>(bos, eos, keep_eos);
}

}  // namespace tokenloom
