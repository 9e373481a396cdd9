#pragma once

#include <vector>

#include "order/streaming/ledger.hpp"
#include "order/streaming/source_stream.hpp"

namespace tokenloom {

// Keeps the documents that a source's list names from one lane's packer.
//
// The list may change on a resume, yet a packer that was part-way through a document or a group must draw the
// same ones again. So a state notes the records that were passed over since its anchor, and just those are
// passed over again. A document that the packer gets all the same is marked, and taken out of its rows.
class Exclusions {
 public:
  // Keeps `sources`.
  Exclusions(std::span<const Source> sources, const LanePosition& from);

  // For each record that the mixer reaches, before it is counted.
  void judge(uint32_t source, SourceItem& item, Ledger& ledger) const;
  // The packer holds again what it held when the state was saved.
  void end_resume() { earlier_.clear(); }

 private:
  std::span<const Source> sources_;
  std::vector<std::vector<uint64_t>> earlier_;  // For each source, while the packer draws again.
};

}  // namespace tokenloom
