#pragma once

#include <span>
#include <vector>

#include "survey/job.hpp"
#include "tokenloom/loader.hpp"

namespace tokenloom {

// What a part of a source gives: a split of text, or some neighbouring documents of a store.
struct PartSize {
  uint64_t records = 0;
  uint64_t extent = 0;   // The stored bytes of those records, or in a store their ids.
  bool is_whole = true;  // Else the records are only some from the head of the split.
  uint64_t tokens = 0;   // Of the documents that the source keeps, with their BOS and EOS.
  // What the layout and the objective make of those.
  uint64_t used_documents = 0;
  double used_tokens = 0;
};

struct SourceSample {
  std::vector<PartSize> parts;
  std::vector<uint64_t> lengths;  // Of a few thousand used documents, taken evenly.
};

// Measures every split of a text source, but no more than `limits[source]` stored bytes of each, where the
// reader can tell. Of a store it measures about that many documents, in evenly spaced parts.
std::vector<SourceSample> sample_sources(const LoaderOptions& options, std::span<const uint64_t> limits,
                                         JobControl& control);

}  // namespace tokenloom
