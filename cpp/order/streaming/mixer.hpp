#pragma once

#include <memory>
#include <optional>
#include <queue>
#include <vector>

#include "order/mixture/schedule.hpp"
#include "order/streaming/epochs.hpp"
#include "order/streaming/ledger.hpp"
#include "order/streaming/tally.hpp"

namespace tokenloom {

// One lane's documents, in their final order: it takes the next one from whichever source is due first.
class Mixer final : public DocumentQueue {
 public:
  // Starts reading. `setup` and `schedule` must outlive it. `own_lanes` is how many lanes this rank runs.
  Mixer(const OrderSetup& setup, const Schedule& schedule, const LanePosition& from, size_t own_lanes);

  // Throws StateError if the data has changed under the position that this mixer was made from.
  void verify();

  std::optional<Document> next() override;
  void release(size_t count) override { ledger_.release(count); }
  uint64_t key() const override { return key_; }
  bool shuffles() const override { return setup_.mix.shuffle; }

  Ledger& ledger() { return ledger_; }
  std::vector<Notice> take_notices() { return tally_.take_notices(); }

 private:
  using Due = std::pair<Schedule::Time, uint32_t>;

  std::unique_ptr<SourceStream> open_stream(uint32_t number, uint64_t lane, size_t own_lanes);
  void call_up_sources();
  std::optional<uint32_t> choose();
  bool find_head(uint32_t source);
  void end_pass(uint32_t source);
  Document give(uint32_t source);

  const OrderSetup& setup_;
  const Schedule& schedule_;
  const uint64_t key_;
  Ledger ledger_;
  Epochs epochs_;
  Tally tally_;

  std::vector<std::unique_ptr<SourceStream>> streams_;
  // A source's head is its next document: found, but not yet counted. A source that does not wait is in one
  // of the next two.
  std::vector<SourceItem> heads_;
  std::vector<uint32_t> headless_;  // The lowest number is last.
  std::priority_queue<Due, std::vector<Due>, std::greater<>> due_;
};

}  // namespace tokenloom
