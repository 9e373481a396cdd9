#include "documents/sifted_records.hpp"

namespace tokenloom {

void SiftedRecords::leave_out(size_t record, RecordOutcome::Status why) {
  records_[record].kind = RawRecord::Kind::kBad;
  records_[record].bytes = "";
  notes_[record].status = why;
}

void SiftedRecords::mark_bad(size_t record, std::string cause) {
  records_[record].kind = RawRecord::Kind::kBad;
  records_[record].bytes = keep(std::move(cause));
}

void SiftedRecords::replace(size_t record, RawRecord other, uint32_t lone_surrogates) {
  records_[record] = other;
  notes_[record].lone_surrogates = lone_surrogates;
}

EncodedRecords SiftedRecords::encode(const RecordEncoder& encoder, std::span<const uint64_t> keys) const {
  EncodedRecords result = encoder.encode(records_, keys);
  auto note = notes_.begin();
  for (RecordOutcome& outcome : result.outcomes) {
    if (outcome.continues) continue;
    outcome.status = note->status.value_or(outcome.status);
    outcome.lone_surrogates += note++->lone_surrogates;
  }
  return result;
}

}  // namespace tokenloom
