#pragma once

#include <memory>
#include <optional>
#include <queue>
#include <vector>

#include "order/mixture/schedule.hpp"
#include "order/streaming/caps.hpp"
#include "order/streaming/epochs.hpp"
#include "order/streaming/exclusions.hpp"
#include "order/streaming/ledger.hpp"
#include "order/streaming/tally.hpp"

namespace tokenloom {

// One lane's documents, in their final order: it takes the next one from whichever source is due first.
class Mixer final : public DocumentQueue {
 public:
  // Starts reading, for about row `row`. `setup` and `caps` must outlive it. `own_lanes` is how many lanes
  // this rank runs.
  Mixer(const OrderSetup& setup, const Caps& caps, const LanePosition& from, uint64_t row, size_t own_lanes);

  // Throws StateError if the data has changed under the position that this mixer was made from.
  void verify();

  // The row that the next documents are drawn for, which decides their phase. Those that a resumed packer
  // draws again have the phases that they had.
  void begin_row(uint64_t row) { row_ = row; }
  std::optional<Document> next() override;
  void release(size_t count) override { ledger_.release(count); }
  uint64_t key() const override { return key_; }
  bool shuffles() const override { return setup_.mix.shuffle; }

  Ledger& ledger() { return ledger_; }
  Exclusions& exclusions() { return exclusions_; }
  std::vector<Notice> take_notices() { return tally_.take_notices(); }

 private:
  using Due = std::pair<Schedule::Time, uint32_t>;

  // A source's stream, and its next document once that is found. It is counted only when it is given.
  struct Feed {
    std::unique_ptr<SourceStream> stream;  // Null while the source is out of the mix.
    WindowLimits window;
    SourceItem head;
    bool has_head = false;
  };

  void take_weights();
  void open_stream(uint32_t number, double share);
  void follow_phases();
  bool retire_if_spent(uint32_t source);
  bool is_in_mix(uint32_t source) const { return weights_[source] > 0 && !epochs_.waits(source); }
  void forget_turns();
  void call_up_sources();
  std::optional<uint32_t> choose();
  bool find_head(uint32_t source);
  void end_pass(uint32_t source);
  Document give(uint32_t source);

  const OrderSetup& setup_;
  const Caps& caps_;
  const uint64_t lane_;
  const size_t own_lanes_;
  const uint64_t key_;
  Ledger ledger_;
  Epochs epochs_;
  Tally tally_;
  Exclusions exclusions_;

  uint64_t row_ = 0;
  size_t phase_ = 0;
  std::vector<double> weights_;
  std::optional<Schedule> schedule_;

  std::vector<Feed> feeds_;
  // A source that is in the mix is in one of the next two.
  std::vector<uint32_t> headless_;  // The lowest number is last.
  std::priority_queue<Due, std::vector<Due>, std::greater<>> due_;
};

}  // namespace tokenloom
