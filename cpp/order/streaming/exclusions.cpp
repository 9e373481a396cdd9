#include "order/streaming/exclusions.hpp"

#include <algorithm>

namespace tokenloom {

Exclusions::Exclusions(std::span<const Source> sources, const LanePosition& from) : sources_(sources) {
  if (from.packer.offset + from.packer.done + from.packer.pool_start + from.packer.pool_done == 0) return;
  for (const auto& source : from.sources) earlier_.push_back(source->excluded);
}

void Exclusions::judge(uint32_t source, SourceItem& item, Ledger& ledger) const {
  if (item.ends_pass || item.dropped || item.outcome.status != RecordOutcome::Status::kDocument) return;
  item.document.is_excluded = sources_[source].excludes(item.document);
  const uint64_t record = ledger.front()[source].counts.records;
  if (earlier_.empty() ? item.document.is_excluded : std::ranges::binary_search(earlier_[source], record)) {
    item.outcome.status = RecordOutcome::Status::kExcluded;
    ledger.note_excluded(source, record);
  }
}

}  // namespace tokenloom
