#pragma once

#include <memory>

#include "documents/transform.hpp"
#include "order/streaming/source_stream.hpp"
#include "tokenloom/row.hpp"

namespace tokenloom {

// Makes one source's documents ready to be mixed: gives each its random key, transforms it and cuts it to
// fit.
struct Shaper {
  uint32_t source = 0;
  uint64_t lane_key = 0;
  uint64_t source_key = 0;
  const DocumentTransform* transform = nullptr;
  const Fit* fit = nullptr;

  // `kept` counts the source's documents that were not dropped, and seeds the next one's random choices.
  void apply(SourceItem& item, uint64_t& kept) const;
};

// The stream's items, shaped. A costly transform runs ahead on the encoding threads, `ahead.chunks` batches
// at a time. What `shaper` points to must outlive those threads.
std::unique_ptr<SourceStream> shape_stream(std::unique_ptr<SourceStream> stream, const Shaper& shaper,
                                           uint64_t kept, const ReadAhead& ahead, Workers& workers);

}  // namespace tokenloom
