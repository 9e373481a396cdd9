#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "batch.hpp"
#include "error.hpp"
#include "mix.hpp"
#include "position.hpp"
#include "row.hpp"
#include "source.hpp"

namespace tokenloom {

struct RowFormat;

struct LoaderOptions {
  // These define the sequence of rows.
  std::vector<Source> sources;
  MixOptions mix;
  std::shared_ptr<const RowFormat> format;
  std::optional<uint64_t> max_rows;
  uint64_t round = 0;  // How often the run has ended and started again. Each round has its own shuffle.

  // These say which of them this rank takes.
  uint64_t batch_size = 1;
  uint64_t rank = 0;
  uint64_t ranks = 1;
  bool drop_last = false;

  size_t threads = 1;
  bool keep_rows = false;  // Steps keep their rows' plans, to show where the tokens came from.
};

struct Step {
  enum class Kind : uint8_t { kStart, kBatch, kEnd };

  Kind kind = Kind::kStart;
  Batch batch;
  std::vector<Row> rows;  // Only with LoaderOptions::keep_rows.
  std::vector<Notice> notices;
  // After this step. It travels with the batch, so prefetching never shows in a checkpoint.
  std::shared_ptr<const Position> position;
};

// Makes batches ahead of its caller. The steps are one kStart, once the position has been checked against the
// data, then a kBatch for each step, then one kEnd if the run is finite.
class Loader {
 public:
  // Starts at row 0, or at `from`. Throws RecipeError if the options cannot work.
  explicit Loader(LoaderOptions options, std::optional<Position> from = std::nullopt);
  ~Loader();

  // The next step, or nothing if none is ready in time. Rethrows what stopped the sequence, after every step
  // before it. After kEnd or stop() it throws Cancelled.
  std::optional<Step> poll(std::chrono::milliseconds patience);
  Step next();

  // The caller will discard the next `steps` batches, so they need not be filled.
  void expect_skip(uint64_t steps);

  // Waits for the threads. Channels that the sources use must be closed first.
  void stop();

  const LoaderOptions& options() const;

 private:
  class Prefetcher;
  std::unique_ptr<Prefetcher> prefetcher_;
};

}  // namespace tokenloom
