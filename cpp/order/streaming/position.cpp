#include "order/streaming/position.hpp"

#include <algorithm>
#include <optional>

namespace tokenloom {
namespace {

const std::shared_ptr<const SourcePosition>& unread_source() {
  static const auto source = std::make_shared<const SourcePosition>();
  return source;
}

LanePosition restart_at_anchor(LanePosition lane) {
  std::optional<uint64_t> epoch;
  for (const auto& source : lane.sources) {
    const SourceProgress& anchor = source->anchor;
    if (anchor.counts.records > 0) epoch = std::min(epoch.value_or(anchor.epochs), anchor.epochs);
  }
  for (auto& held : lane.sources) {
    SourcePosition source = *held;
    SourceProgress& anchor = source.anchor;
    ReadCounts& read = anchor.counts;
    EmitCounts& emitted = source.counts.emitted;
    if (read.records == 0) anchor.epochs = epoch.value_or(0);
    const uint64_t again = emitted.documents - std::min(emitted.documents, anchor.documents);
    read.repeated += again;
    read.records += again;
    read.tokens = emitted.tokens + read.cut_tokens + read.dropped_tokens;
    anchor.documents += again;
    anchor.units = 0;
    emitted.earlier_documents = emitted.documents;
    emitted.earlier_tokens = emitted.tokens;
    source.counts.read = read;
    held = std::make_shared<SourcePosition>(std::move(source));
  }
  lane.run = {};
  lane.phases.clear();
  lane.packer = {0, 0, lane.packer.ordinal + 1};
  return lane;
}

}  // namespace

LanePosition LanePosition::start(uint64_t lane, size_t sources) {
  return {lane, {sources, unread_source()}, {}, {}, {}};
}

bool LanePosition::is_at_start() const {
  return std::ranges::all_of(sources, [](const auto& source) { return source == unread_source(); });
}

std::shared_ptr<const OrderPosition> StreamingPosition::after_change() const {
  Lanes restarted;
  for (const auto& lane : lanes_)
    restarted.push_back(std::make_shared<LanePosition>(restart_at_anchor(*lane)));
  return std::make_shared<StreamingPosition>(std::move(restarted));
}

std::vector<SourceCounts> StreamingPosition::counts() const {
  std::vector<SourceCounts> sums;
  for (const auto& source : lanes_.front()->sources) sums.push_back(source->counts);
  for (const auto& lane : std::span(lanes_).subspan(1)) {
    for (size_t i = 0; i < sums.size(); ++i) {
      const SourceCounts& own = lane->sources[i]->counts;
      sums[i] += own;
      sums[i].passes = std::min(sums[i].passes, own.passes);
    }
  }
  return sums;
}

}  // namespace tokenloom
