#pragma once

#include <memory>
#include <span>

#include "survey/job.hpp"
#include "survey/matcher.hpp"
#include "tokenloom/record.hpp"

namespace tokenloom {

// The runs of words in every string of a benchmark's records, at any depth.
struct BenchmarkRuns {
  std::shared_ptr<const Matcher> matcher;
  uint64_t records = 0;
  uint64_t short_records = 0;  // None of their strings has enough words, so nothing can match them.
};

// The inputs deliver all fields. Throws DataError at a bad record.
BenchmarkRuns read_benchmark(std::span<const RecordInput* const> inputs, size_t words, JobControl& control);

}  // namespace tokenloom
