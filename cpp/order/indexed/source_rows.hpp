#pragma once

#include <memory>

#include "order/counts.hpp"
#include "order/workers.hpp"
#include "packing/layout.hpp"
#include "tokenloom/source.hpp"

namespace tokenloom {

// A pass goes through a source in sweeps. Each sweep takes about a million tokens from each of up to 1,024
// evenly spaced places, and shuffles its rows. Which tokens a sweep holds does not depend on seq_len, so
// another seq_len does only the current sweep again.
constexpr uint64_t kBlockTokens = 1 << 20;
constexpr uint64_t kBlocksPerSweep = 1024;

// A row's place in a source.
struct PassPlace {
  uint64_t pass = 0;
  uint64_t first_sweep = 0;  // Not 0 in the pass in which seq_len changed: the rows count from this sweep.
  uint64_t row = 0;

  bool operator==(const PassPlace&) const = default;
};

// What it takes to plan a row. Finding it reads nothing.
struct RowAddress {
  uint64_t pass = 0;
  uint64_t unit = 0;  // The first token, the document, or the group of documents.
  uint64_t part = 0;  // The row's number in its stripe, or in that group.
  uint64_t length = 0;
};

// Where a pass would go on under another seq_len.
struct Restart {
  uint64_t sweep = 0;
  uint64_t rows_again = 0;
};

struct RowSetup {
  const Source& source;
  uint32_t number = 0;
  uint64_t key = 0;
  bool shuffle = true;
  RowShape shape;  // Less any room that is kept for a transform's markers.
  Fit fit;
  uint64_t most_hints = 0;    // For Selection.
  uint64_t length_group = 0;  // As PadRule::group.
};

// One source's rows in the indexed order. Every whole pass has equally many.
class SourceRows {
 public:
  virtual ~SourceRows() = default;

  // Of the pass at `place`, from its first sweep.
  virtual uint64_t rows(const PassPlace& place) const = 0;
  virtual Restart restart_at(const PassPlace& place) const = 0;
  // For one thread at a time, since it keeps what it works out for a pass. Precondition: place.row <
  // rows(place).
  virtual RowAddress locate(const PassPlace& place) = 0;
  // The way back from a document, for one thread at a time too: the rows of a whole pass that hold any of it.
  // There may be others among them, and repeats. Precondition: the document is not empty or held out.
  virtual std::vector<uint64_t> rows_holding(uint64_t document, uint64_t pass) = 0;
  // Plans the row, and counts the documents that are left out there. Thread-safe.
  virtual void plan(const RowAddress& address, Row& row, ReadCounts& counts) const = 0;
};

// The examples and lengths of successive rows, which repeat. The concat layout has a pattern of one row.
struct RowPattern {
  std::vector<std::vector<Example>> examples;
  std::vector<uint64_t> starts = {0};  // Of each row in tokens, and then of the next repetition.
};

// Each keeps `setup.source`, and may go through its index once.

// Rows that are stretches of the line of tokens: concat, and denoising.
std::unique_ptr<SourceRows> window_rows(const RowSetup& setup, std::shared_ptr<const RowPattern> pattern,
                                        Workers& workers);
// One document a row: crop and pad.
std::unique_ptr<SourceRows> single_rows(const RowSetup& setup, Workers& workers);
// best_fit, within closed groups of neighbouring documents.
std::unique_ptr<SourceRows> packed_rows(const RowSetup& setup, Workers& workers);

}  // namespace tokenloom
