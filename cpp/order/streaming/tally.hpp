#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "order/streaming/position.hpp"
#include "order/streaming/source_stream.hpp"

namespace tokenloom {

// Counts what becomes of one lane's records, and words the errors and notices about them. It sees a record
// only when the mixer reaches it, so that reading ahead never shows.
class Tally {
 public:
  // Keeps `setup`.
  Tally(const OrderSetup& setup, uint64_t lane)
      : setup_(setup), lane_(lane), overflows_(setup.sources.size()) {}

  // Counts a record that gives no document, and returns true; returns false for one that does. Throws
  // DataError for a bad record, unless those are skipped.
  bool leave_out(uint32_t source, const SourceItem& item, ReadCounts& counts);
  void count_given(uint32_t source, const SourceItem& item, ReadCounts& counts);
  void end_pass(uint32_t source, const SourceProgress& progress);

  std::vector<Notice> take_notices() { return std::exchange(notices_, {}); }

 private:
  // Of one source, since this run of the engine began.
  struct Overflow {
    uint64_t documents = 0;
    uint64_t too_long = 0;  // And dropped for it.
    uint64_t longest = 0;
    bool is_told = false;
  };

  void count_overflow(uint32_t source, const SourceItem& item);
  void tell_of_overflow(uint32_t source);
  // A source with nothing to give would spin an endless run, or end a finite one in silence.
  void check_fertile(uint32_t source, const SourceProgress& progress);
  void count_read(uint32_t source, const SourceItem& item, ReadCounts& counts);
  void tell_warnings(uint32_t source, const SourceItem& item);
  std::string place_of(uint32_t source, const SourceItem& item) const;
  std::string name_of(uint32_t source) const;

  const OrderSetup& setup_;
  const uint64_t lane_;
  std::vector<Overflow> overflows_;
  std::vector<Notice> notices_;
  bool told_of_window_ = false;
  std::set<std::pair<uint32_t, std::string>> told_warnings_;
};

}  // namespace tokenloom
