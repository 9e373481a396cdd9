#include "order/streaming/mixer.hpp"

#include "base/random.hpp"
#include "order/streaming/budget.hpp"
#include "order/streaming/shaped_stream.hpp"

namespace tokenloom {

Mixer::Mixer(const OrderSetup& setup, const Schedule& schedule, const LanePosition& from, size_t own_lanes)
    : setup_(setup),
      schedule_(schedule),
      key_(hash_values(setup.mix.seed, setup.round, from.lane)),
      ledger_(from),
      epochs_(setup.mix, ledger_.front()),
      tally_(setup, from.lane),
      heads_(setup.sources.size()) {
  for (uint32_t source = 0; source < setup.sources.size(); ++source) {
    if (ledger_.front()[source].epochs != from.sources[source]->anchor.epochs) ledger_.note_change(source);
    streams_.push_back(open_stream(source, from.lane, own_lanes));
    if (!setup.mix.in_turn) streams_.back()->start();
  }
  call_up_sources();
}

std::unique_ptr<SourceStream> Mixer::open_stream(uint32_t number, uint64_t lane, size_t own_lanes) {
  const Source& source = setup_.sources[number];
  const MixOptions& mix = setup_.mix;
  const SourceProgress& progress = ledger_.front()[number];
  const StreamOrder order = {.key = hash_values(mix.seed, setup_.round, Purpose::kDocument, source.key),
                             .shuffle = mix.shuffle,
                             .window = window_of(setup_, schedule_.share(number)),
                             .lane = lane,
                             .lanes = mix.lanes,
                             .version = mix.version,
                             .dealt_by_count = source.dealt_by_count};
  ReadAhead ahead = read_ahead_of(setup_, schedule_.share(number), own_lanes);
  ahead.passes = epochs_.first_unneeded_pass(number).value_or(ahead.passes);
  auto records = source.documents ? open_store_stream(source, order, progress.cursor)
                                  : open_text_stream(source, order, progress.cursor, ahead, setup_.workers);
  const Shaper shaper = {number, key_, source.key, mix.transform.get(), &setup_.layout.fit()};
  return shape_stream(std::move(records), shaper, progress.documents, ahead, setup_.workers);
}

void Mixer::call_up_sources() {
  for (auto source = static_cast<uint32_t>(streams_.size()); source-- > 0;) {
    if (!epochs_.waits(source)) headless_.push_back(source);
  }
}

void Mixer::verify() {
  for (const auto& stream : streams_) stream->verify();
}

std::optional<Document> Mixer::next() {
  while (!epochs_.are_over()) {
    if (const std::optional<uint32_t> source = choose()) return give(*source);
  }
  return std::nullopt;
}

// Returns nothing when a pass ended on the way, since that changes who may be chosen.
std::optional<uint32_t> Mixer::choose() {
  if (Run& run = ledger_.run(); run.left > 0) {
    const auto source = static_cast<uint32_t>(run.source);
    if (!epochs_.waits(source)) return find_head(source) ? std::optional(source) : std::nullopt;
    run.left = 0;
  }
  for (; !headless_.empty(); headless_.pop_back()) {
    const uint32_t source = headless_.back();
    if (!find_head(source)) return std::nullopt;
    if (setup_.mix.in_turn || heads_.size() == 1) return source;
    const Document& head = heads_[source].document;
    const uint64_t units = setup_.mix.by_documents ? setup_.mix.run_length : head.length;
    due_.emplace(schedule_.due(source, ledger_.front()[source].units, units, head.key), source);
  }
  headless_.push_back(due_.top().second);
  due_.pop();
  return headless_.back();
}

// Reads up to the source's next document and returns true, or else through the end of its pass.
bool Mixer::find_head(uint32_t source) {
  SourceProgress& progress = ledger_.front()[source];
  SourceItem& item = heads_[source];
  for (bool moved = false;; moved = true) {
    setup_.workers.check_cancelled();
    item = streams_[source]->next();
    if (!item.ends_pass && !tally_.leave_out(source, item, progress.counts)) {
      if (moved) ledger_.note_change(source);
      return true;
    }
    progress.cursor = std::move(item.after);
    if (item.ends_pass) {
      end_pass(source);
      return false;
    }
  }
}

void Mixer::end_pass(uint32_t source) {
  const std::span<SourceProgress> sources = ledger_.front();
  const bool wait_ended = epochs_.end_pass(source);
  ++sources[source].barren;
  tally_.end_pass(source, sources[source]);
  ledger_.note_change(source);
  if (wait_ended || epochs_.waits(source)) std::erase(headless_, source);
  if (!wait_ended) return;
  // Sources that waited are far behind their shares, and must not catch up in a burst.
  for (uint32_t other = 0; other < sources.size(); ++other) {
    sources[other].units = 0;
    ledger_.note_change(other);
  }
  call_up_sources();
}

Document Mixer::give(uint32_t source) {
  SourceItem& item = heads_[source];
  SourceProgress& progress = ledger_.front()[source];
  tally_.count_given(source, item, progress.counts);
  progress.cursor = std::move(item.after);
  progress.units += setup_.mix.by_documents ? 1 : item.document.length;
  progress.barren = 0;
  ++progress.documents;
  Run& run = ledger_.run();
  run = {source, (run.left > 0 ? run.left : setup_.mix.run_length) - 1};
  ledger_.note_document(source);
  return std::move(item.document);
}

}  // namespace tokenloom
