#pragma once

#include <deque>
#include <span>
#include <string>
#include <vector>

#include "tokenloom/encoder.hpp"

namespace tokenloom {

// A batch of records on its way to an encoder, of which some are taken out. Those go on as bad ones, which
// cost an encoder little and keep each record's place in what it returns.
class SiftedRecords {
 public:
  explicit SiftedRecords(std::span<const RawRecord> records)
      : records_(records.begin(), records.end()), notes_(records.size()) {}

  void leave_out(size_t record, RecordOutcome::Status why);
  void mark_bad(size_t record, std::string cause);
  // The encoder gets `other` instead, whose bytes are the caller's or keep()'s. It was made of fields in
  // which so many lone surrogates were replaced.
  void replace(size_t record, RawRecord other, uint32_t lone_surrogates);
  std::string_view keep(std::string bytes) { return kept_.emplace_back(std::move(bytes)); }

  std::span<const RawRecord> records() const { return records_; }
  EncodedRecords encode(const RecordEncoder& encoder, std::span<const uint64_t> keys) const;

 private:
  struct Note {
    std::optional<RecordOutcome::Status> status;
    uint32_t lone_surrogates = 0;
  };

  std::vector<RawRecord> records_;
  std::vector<Note> notes_;
  std::deque<std::string> kept_;
};

}  // namespace tokenloom
