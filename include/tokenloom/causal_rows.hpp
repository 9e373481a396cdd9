#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "row.hpp"

namespace tokenloom {

// A layout with its objective: how documents become rows, and rows a batch.
struct RowFormat;

struct CausalOptions {
  enum class Arrangement : uint8_t { kConcat, kSingle, kBestFit };

  Arrangement arrangement = Arrangement::kConcat;
  Fit::Overflow overflow = Fit::Overflow::kKeep;  // kSingle needs another.
  std::vector<bool> split_sources;                // For kBestFit: those that `overflow` leaves alone.
  uint64_t seq_len = 0;
  uint64_t stride = 0;             // For kConcat; 0 starts each row where the last one's targets ended.
  std::optional<TokenId> row_bos;  // For kConcat: starts every row.
  bool pad_left = false;

  TokenId pad_id = 0;
  int64_t ignore_index = -100;
  bool next_token_targets = false;
  bool boundaries = false;
  bool seqio = false;               // seqio's features, to which only `arrangement` and `seq_len` matter.
  std::vector<int64_t> source_ids;  // If not empty, the batch has `source_ids`, with these values.
};

// Rows for next-token prediction. Throws RecipeError if the options cannot work.
std::shared_ptr<const RowFormat> causal_rows(const CausalOptions& options);

}  // namespace tokenloom
