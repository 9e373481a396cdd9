#include "order/streaming/mixer.hpp"

#include <algorithm>

#include "base/random.hpp"
#include "order/mixture/phases.hpp"
#include "order/streaming/budget.hpp"
#include "order/streaming/shaped_stream.hpp"

namespace tokenloom {

Mixer::Mixer(const OrderSetup& setup, const Caps& caps, const LanePosition& from, uint64_t row,
             size_t own_lanes)
    : setup_(setup),
      caps_(caps),
      lane_(from.lane),
      own_lanes_(own_lanes),
      key_(hash_values(setup.mix.seed, setup.round, from.lane)),
      ledger_(from),
      epochs_(setup.mix, ledger_.front()),
      tally_(setup, from.lane),
      exclusions_(setup.sources, from),
      feeds_(setup.sources.size()) {
  for (uint32_t source = 0; source < setup.sources.size(); ++source) {
    if (ledger_.front()[source].epochs != from.sources[source]->anchor.epochs) ledger_.note_change(source);
    weights_.push_back(setup.sources[source].weight);
  }
  if (const Phases* phases = setup.mix.phases.get()) {
    // Until its first row, a resumed packer must find the run as it left it, even where no source was left.
    row_ = from.phases.empty() ? row : phases->first_row(from.phases.back().phase);
    phase_ = ledger_.phase().value_or(phases->at(row));
  }
  take_weights();
}

// Windows follow the phase's own shares, whatever sources are spent, so a cap reopens no stream.
void Mixer::take_weights() {
  const Phases* phases = setup_.mix.phases.get();
  const uint64_t row_tokens = setup_.layout.fit().limit;
  const Schedule asked(phases ? phases->weights(phase_) : weights_, row_tokens);
  if (phases) {
    std::vector<bool> spent(feeds_.size());
    for (uint32_t i = 0; i < spent.size(); ++i) spent[i] = caps_.is_spent(i, ledger_.front()[i]);
    weights_ = phases->weights(phase_, spent);
  }
  if (std::ranges::max(weights_) > 0) schedule_.emplace(weights_, row_tokens);
  for (uint32_t source = 0; source < feeds_.size(); ++source) {
    const bool stays_open = phases && phases->members()[source].read_once;
    if (weights_[source] > 0) {
      open_stream(source, stays_open ? 1 / static_cast<double>(feeds_.size()) : asked.share(source));
    } else if (!stays_open) {
      feeds_[source] = {};
    }
  }
  headless_.clear();
  due_ = {};
  call_up_sources();
}

// A stream reads windows ahead, so one whose windows change size starts again from its cursor, as on a
// resume.
void Mixer::open_stream(uint32_t number, double share) {
  const Source& source = setup_.sources[number];
  const MixOptions& mix = setup_.mix;
  const WindowLimits window = window_of(setup_, share);
  Feed& feed = feeds_[number];
  const bool has_window = feed.window.documents == window.documents && feed.window.bytes == window.bytes;
  if (feed.stream && (source.documents || has_window)) return;
  feed = {};
  feed.window = window;
  const SourceProgress& progress = ledger_.front()[number];
  const StreamOrder order = {.key = hash_values(mix.seed, setup_.round, Purpose::kDocument, source.key),
                             .shuffle = mix.shuffle,
                             .window = window,
                             .lane = lane_,
                             .lanes = mix.lanes,
                             .version = mix.version,
                             .dealt_by_count = source.dealt_by_count};
  ReadAhead ahead = read_ahead_of(setup_, share, own_lanes_);
  ahead.passes =
      epochs_.first_unneeded_pass(number).value_or(caps_.first_unneeded_pass(number).value_or(ahead.passes));
  auto records = source.documents ? open_store_stream(source, order, progress.cursor)
                                  : open_text_stream(source, order, progress.cursor, ahead, setup_.workers);
  const Shaper shaper = {number, key_, source.key, mix.transform.get(), &setup_.layout.fit()};
  // An excluded document has been shaped too, so the others' random choices stay as they were without it.
  feed.stream = shape_stream(std::move(records), shaper, progress.documents + progress.counts.excluded, ahead,
                             setup_.workers);
  if (!mix.in_turn) feed.stream->start();
}

void Mixer::call_up_sources() {
  for (auto source = static_cast<uint32_t>(feeds_.size()); source-- > 0;) {
    if (is_in_mix(source)) headless_.push_back(source);
  }
}

void Mixer::verify() {
  for (const Feed& feed : feeds_) {
    if (feed.stream) feed.stream->verify();
  }
}

std::optional<Document> Mixer::next() {
  if (setup_.mix.phases) follow_phases();
  while (!epochs_.are_over() && !(headless_.empty() && due_.empty())) {
    if (const std::optional<uint32_t> source = choose()) return give(*source);
  }
  return std::nullopt;
}

void Mixer::follow_phases() {
  phase_ = ledger_.saved_phase().value_or(setup_.mix.phases->at(row_));
  if (ledger_.phase() == phase_) return;
  ledger_.note_phase(phase_);
  forget_turns();
  take_weights();
}

bool Mixer::retire_if_spent(uint32_t source) {
  if (!caps_.is_spent(source, ledger_.front()[source])) return false;
  forget_turns();
  take_weights();
  return true;
}

// After a change of shares, no source may catch up in a burst.
void Mixer::forget_turns() {
  for (uint32_t source = 0; source < feeds_.size(); ++source) {
    ledger_.front()[source].units = 0;
    ledger_.note_change(source);
  }
}

// Returns nothing when a pass ended or a cap was reached on the way, since that changes who may be chosen.
std::optional<uint32_t> Mixer::choose() {
  if (Run& run = ledger_.run(); run.left > 0) {
    const auto source = static_cast<uint32_t>(run.source);
    if (is_in_mix(source)) return find_head(source) ? std::optional(source) : std::nullopt;
    run.left = 0;
  }
  for (; !headless_.empty(); headless_.pop_back()) {
    const uint32_t source = headless_.back();
    if (!find_head(source)) return std::nullopt;
    if (setup_.mix.in_turn || feeds_.size() == 1) return source;
    const Document& head = feeds_[source].head.document;
    const uint64_t units = setup_.mix.by_documents ? setup_.mix.run_length : head.length;
    due_.emplace(schedule_->due(source, ledger_.front()[source].units, units, head.key), source);
  }
  headless_.push_back(due_.top().second);
  due_.pop();
  return headless_.back();
}

// Reads up to the source's next document and returns true, or else through the end of its pass or to its cap.
bool Mixer::find_head(uint32_t source) {
  SourceProgress& progress = ledger_.front()[source];
  Feed& feed = feeds_[source];
  if (feed.has_head) return true;
  SourceItem& item = feed.head;
  for (bool moved = false;; moved = true) {
    setup_.workers.check_cancelled();
    item = feed.stream->next();
    exclusions_.judge(source, item, ledger_);
    if (!item.ends_pass && !tally_.leave_out(source, item, progress.counts)) {
      if (moved) ledger_.note_change(source);
      feed.has_head = true;
      return true;
    }
    progress.cursor = std::move(item.after);
    if (item.ends_pass) {
      end_pass(source);
      retire_if_spent(source);
      return false;
    }
    if (retire_if_spent(source)) return false;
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
  forget_turns();  // Sources that waited are far behind their shares.
  call_up_sources();
}

Document Mixer::give(uint32_t source) {
  feeds_[source].has_head = false;
  SourceItem& item = feeds_[source].head;
  SourceProgress& progress = ledger_.front()[source];
  tally_.count_given(source, item, progress.counts);
  progress.cursor = std::move(item.after);
  progress.units += setup_.mix.by_documents ? 1 : item.document.length;
  progress.barren = 0;
  progress.documents += !item.document.is_excluded;
  Run& run = ledger_.run();
  run = {source, (run.left > 0 ? run.left : setup_.mix.run_length) - 1};
  ledger_.note_document(source);
  Document document = std::move(item.document);
  retire_if_spent(source);
  return document;
}

}  // namespace tokenloom
