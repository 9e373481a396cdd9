#include "order/streaming/epochs.hpp"

#include <algorithm>

namespace tokenloom {

Epochs::Epochs(const MixOptions& options, std::span<SourceProgress> sources)
    : options_(options), sources_(sources) {
  find_extremes();
  // Sources that wait for one another are two epochs apart only if the recipe has changed. In an endless run
  // the one behind need not catch up, and must not have the mix to itself while it does.
  if (options.epochs || options.stop != Stop::kEachOnce || most_ <= least_ + 1) return;
  for (SourceProgress& source : sources) source.epochs = most_;
  least_ = most_;
}

void Epochs::find_extremes() {
  const auto [least, most] = std::ranges::minmax_element(sources_, {}, &SourceProgress::epochs);
  least_ = least->epochs;
  most_ = most->epochs;
}

bool Epochs::are_over() const {
  return options_.epochs && (options_.stop == Stop::kFirstExhausted ? most_ : least_) >= *options_.epochs;
}

std::optional<uint64_t> Epochs::first_unneeded_pass(uint32_t source) const {
  if (!options_.epochs || (options_.stop == Stop::kAllExhausted && sources_.size() > 1)) return std::nullopt;
  const SourceProgress& progress = sources_[source];
  return progress.cursor.pass + *options_.epochs - std::min(*options_.epochs, progress.epochs);
}

bool Epochs::end_pass(uint32_t source) {
  const uint64_t before = least_;
  ++sources_[source].epochs;
  find_extremes();
  return options_.stop == Stop::kEachOnce && least_ != before;
}

}  // namespace tokenloom
