#pragma once

#include <span>

#include "order/streaming/position.hpp"

namespace tokenloom {

// Says which sources wait for the others to end their epoch, and when the run is over.
class Epochs {
 public:
  // Keeps both. It may move sources on to a later epoch, after a change of recipe.
  Epochs(const MixOptions& options, std::span<SourceProgress> sources);

  bool are_over() const;
  bool waits(uint32_t source) const {
    return options_.stop == Stop::kEachOnce && sources_[source].epochs > least_;
  }
  // The first pass of the source that the run is sure not to need, if there is one.
  std::optional<uint64_t> first_unneeded_pass(uint32_t source) const;

  // Returns true if that ends the other sources' wait.
  bool end_pass(uint32_t source);

 private:
  void find_extremes();

  const MixOptions& options_;
  const std::span<SourceProgress> sources_;
  uint64_t least_ = 0;  // Of the sources' `epochs`.
  uint64_t most_ = 0;
};

}  // namespace tokenloom
