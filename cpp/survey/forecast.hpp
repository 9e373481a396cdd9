#pragma once

#include <span>
#include <vector>

#include "survey/job.hpp"
#include "tokenloom/loader.hpp"

namespace tokenloom {

// What one pass over a source puts into rows.
struct PassSize {
  double documents = 0;
  double tokens = 0;
  std::vector<uint64_t> lengths;  // Of some of the documents.
};

// From one to the next, each source's passes grow in proportion to the rows.
struct Milestone {
  double row = 0;
  std::vector<double> passes;
};

struct Forecast {
  std::vector<Milestone> milestones;  // From row 0 to the end, and wherever the mix changes.
  bool is_endless = false;            // Then the last is only far away.
  std::vector<bool> is_capped;        // For each source: it has reached its max_epochs by the last.
};

// The indexed order's is computed. The streaming order's is a model, in which the same rules deal out tokens
// or documents in place of rows.
Forecast forecast_run(const LoaderOptions& options, std::span<const PassSize> sizes, JobControl& control);

}  // namespace tokenloom
