#pragma once

#include <memory>
#include <vector>

#include "survey/job.hpp"
#include "survey/matcher.hpp"
#include "tokenloom/record.hpp"
#include "tokenloom/tokenizer.hpp"

namespace tokenloom {

struct Benchmark {
  std::vector<std::shared_ptr<const RecordInput>> inputs;  // They deliver all fields.
  std::vector<bool> has_header;  // For each. A table that lacks one has its first record in that place.
  size_t words = 0;
  std::shared_ptr<const Tokenizer> tokenizer;  // If set, each string also counts as its ids decode.
};

// The runs of words in every string of a benchmark's records, at any depth.
struct BenchmarkRuns {
  std::shared_ptr<const Matcher> matcher;
  uint64_t records = 0;
  uint64_t short_records = 0;  // None of their strings has enough words, so nothing can match them.
};

// Throws DataError at a bad record.
BenchmarkRuns read_benchmark(const Benchmark& benchmark, JobControl& control);

}  // namespace tokenloom
