#include "order/mixture/phases.hpp"

#include <algorithm>

namespace tokenloom {

Phases::Phases(const Spec& spec) {
  for (const Spec& source : spec.options("sources")) {
    members_.push_back({source.count("group"),
                        source.has("max_epochs") ? std::optional(source.number("max_epochs")) : std::nullopt,
                        source.count("records"), source.flag("read_once")});
  }
  for (const Spec& phase : spec.options("phases")) {
    weights_.push_back(phase.numbers("weights"));
    ends_.push_back(phase.count("end"));
  }
  ends_.pop_back();
}

size_t Phases::at(uint64_t row) const {
  return static_cast<size_t>(std::ranges::upper_bound(ends_, row) - ends_.begin());
}

// A group with nobody left drops out, which gives its part to all the others in proportion.
std::vector<double> Phases::weights(size_t phase, const std::vector<bool>& spent) const {
  std::vector<double> weights = weights_[phase];
  std::vector<double> whole(weights.size());
  std::vector<double> left(weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    whole[members_[i].group] += weights[i];
    if (spent[i]) weights[i] = 0;
    left[members_[i].group] += weights[i];
  }
  for (size_t i = 0; i < weights.size(); ++i) {
    const size_t group = members_[i].group;
    if (weights[i] > 0 && left[group] < whole[group]) weights[i] = weights[i] / left[group] * whole[group];
  }
  return weights;
}

}  // namespace tokenloom
