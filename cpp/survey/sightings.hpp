#pragma once

#include <span>
#include <vector>

#include "survey/job.hpp"
#include "survey/search.hpp"
#include "tokenloom/loader.hpp"

// Which rows of a run hold any token of some documents.
namespace tokenloom {

struct Sightings {
  std::vector<std::vector<uint64_t>> rows;  // For each document, in order.
  uint64_t rows_searched = 0;
  bool is_whole_run = false;  // There is no later row.
};

// Both look among the first `most_rows` rows. The documents are sorted. They throw RecipeError if there are
// too many rows to list.

// Inverts the indexed order, in time that follows the rows found.
Sightings compute_sightings(const LoaderOptions& options, std::span<const DocumentName> documents,
                            uint64_t most_rows, JobControl& control);

// Plans every row of either order, and copies no token. Encoders must hash texts.
Sightings replay_sightings(const LoaderOptions& options, std::span<const DocumentName> documents,
                           uint64_t most_rows, JobControl& control);

}  // namespace tokenloom
