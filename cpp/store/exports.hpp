#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "store/batch_reader.hpp"
#include "store/output_file.hpp"
#include "store/shard_writer.hpp"

// What each output format needs beside its ids. docs/exports.md has the layouts.
namespace tokenloom {

void add_to_shard(const DocumentBatch& batch, ShardWriter& shard);

// Writes a Megatron .idx file, one sequence to a document, in constant memory.
class MegatronIndexWriter {
 public:
  // `file` must outlive it, and exactly `documents` must be added.
  MegatronIndexWriter(OutputFile& file, uint64_t documents, size_t id_bytes);

  void add(const DocumentBatch& batch);

 private:
  OutputFile& file_;
  uint64_t documents_;
  uint64_t added_ = 0;
  uint64_t added_bytes_ = 0;
};

// With the batch's ids, the buffers of Arrow's `input_ids` and `bits_per_token` columns.
struct ArrowColumns {
  std::vector<int32_t> offsets;
  std::vector<double> bits_per_token;
};

ArrowColumns arrow_columns(const DocumentBatch& batch);

}  // namespace tokenloom
