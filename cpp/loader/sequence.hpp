#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "loader/position.hpp"

namespace tokenloom {

struct LoaderOptions {
  // These define the sequence of rows.
  std::vector<Source> sources;
  MixOptions mix;
  std::shared_ptr<const RowFormat> format;
  std::optional<uint64_t> max_rows;
  uint64_t round = 0;  // Each restart of a shuffled run that has ended takes the next.

  // These say which of them this rank takes.
  uint64_t batch_size = 1;
  uint64_t rank = 0;
  uint64_t ranks = 1;
  bool drop_last = false;

  size_t threads = 1;
  bool keep_rows = false;  // Steps keep their rows' plans, to show where the tokens came from.
};

// The lanes that a rank's rows come from, when the next row is `row`.
std::vector<uint64_t> lanes_of_rank(uint64_t lanes, uint64_t rank, uint64_t ranks, uint64_t row);

// Follows the sequence of rows a step at a time, through the lanes that one rank needs.
class Sequence {
 public:
  // `options` and `workers` must outlive it. Throws StateError if `from` does not fit the data.
  Sequence(const LoaderOptions& options, const Position& from, Workers& workers);

  // This rank's rows of the next step, filler included, or nothing at the end.
  std::optional<std::vector<Row>> next_step();

  const Position& position() const { return position_; }
  std::vector<Notice> take_notices();

 private:
  struct Lane {
    std::unique_ptr<Mixer> mixer;
    std::unique_ptr<Layout> layout;
    std::vector<EmitCounts> emitted;
  };

  uint64_t plan_rows(std::vector<Row>& own);
  void save_position();
  void drop_step(uint64_t rows);

  const LoaderOptions& options_;
  Workers& workers_;
  Position position_;
  std::vector<Lane> lanes_;       // Beside position_.lanes.
  std::vector<Lane*> by_number_;  // Null for another rank's lane.
};

}  // namespace tokenloom
