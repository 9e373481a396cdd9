#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tokenloom {

// Says when each source's next document is due, so that taking the earliest keeps every source within about
// one document of its share. After the weights are scaled it uses only integers.
//
// A source with share p that has given u units (tokens or documents) stands at time u / p, and its next
// document, of n units, covers [u / p, (u + n) / p). That document is due at the middle of this interval,
// moved by a seeded jitter. Without the jitter an even mix would alternate, and give even ranks one source
// and odd ranks the other.
class Schedule {
 public:
  using Time = __int128_t;

  // Preconditions: the weights are finite, and one is positive. A source of weight 0 is never asked about.
  Schedule(std::span<const double> weights, uint64_t row_tokens);

  double share(size_t source) const { return sources_[source].share; }
  Time due(size_t source, uint64_t units_given, uint64_t units, uint64_t key) const;

 private:
  struct Pace {
    double share;
    int64_t time_per_unit;
    uint64_t jitter;  // Its width, in ticks per unit.
  };

  std::vector<Pace> sources_;
  uint64_t jitter_limit_;
};

}  // namespace tokenloom
