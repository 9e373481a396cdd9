#pragma once

#include <cstdint>

#include "formats/block_builder.hpp"

// The Arrow C data interface is these two layouts, which every user declares for itself under this guard.
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE
struct ArrowSchema {
  const char* format;
  const char* name;
  const char* metadata;
  int64_t flags;
  int64_t n_children;
  ArrowSchema** children;
  ArrowSchema* dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  int64_t length;
  int64_t null_count;
  int64_t offset;
  int64_t n_buffers;
  int64_t n_children;
  const void** buffers;
  ArrowArray** children;
  ArrowArray* dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};
#endif

namespace tokenloom {

// Copies each row of a valid record batch into `blocks` as a JSON object. With `as_text`, a batch of one
// string column gives its strings as they are. Throws DataError for a type that JSON cannot hold.
void copy_arrow_rows(const ArrowSchema& schema, const ArrowArray& batch, bool as_text,
                     uint64_t max_record_bytes, BlockBuilder& blocks);

}  // namespace tokenloom
