#include "order/mixer.hpp"

#include <algorithm>
#include <cmath>

#include "base/random.hpp"

namespace tokenloom {
namespace {

constexpr uint64_t kSkipsLogged = 5;
// A lane's share of a tiny source can be empty by chance, but not this many times per lane in a row.
constexpr uint64_t kBarrenPassesPerLane = 32;

std::vector<double> weights_of(std::span<const Source> sources) {
  std::vector<double> weights;
  weights.reserve(sources.size());
  for (const Source& source : sources) weights.push_back(source.weight);
  return weights;
}

// A light source keeps a quarter of an equal share, or it would hardly be shuffled at all.
WindowLimits share_of(const WindowLimits& window, double share, size_t sources) {
  const double part = 0.75 * share + 0.25 / static_cast<double>(sources);
  const auto scaled = [part](uint64_t whole) {
    return std::max<uint64_t>(1, std::llround(static_cast<double>(whole) * part));
  };
  return {scaled(window.documents), scaled(window.bytes)};
}

uint64_t least_epochs(const MixState& state) {
  return std::ranges::min_element(state.sources, {}, &SourceProgress::epochs)->epochs;
}

// Sources that wait for one another are never two epochs apart, unless the recipe has changed. An endless run
// owes none of them a number of epochs, and the one that is behind must not have the mix to itself.
MixState levelled(MixState state, const MixOptions& options) {
  if (options.epochs || options.stop != Stop::kEachOnce) return state;
  const uint64_t most = std::ranges::max_element(state.sources, {}, &SourceProgress::epochs)->epochs;
  if (most <= least_epochs(state) + 1) return state;
  for (SourceProgress& progress : state.sources) progress.epochs = most;
  return state;
}

}  // namespace

Mixer::Mixer(std::span<const Source> sources, const MixOptions& options, const Fit& fit, uint64_t lane,
             uint64_t round, MixState from, Workers& workers, double ahead_share)
    : sources_(sources),
      options_(options),
      fit_(fit),
      schedule_(weights_of(sources), fit.limit),
      key_(hash_values(options.seed, round, lane)),
      workers_(workers),
      heads_(sources.size()),
      front_(levelled(std::move(from), options)),
      anchor_(front_),
      epoch_(least_epochs(front_)) {
  for (size_t i = 0; i < sources.size(); ++i) {
    const Source& source = sources[i];
    const SourceProgress& progress = front_.sources[i];
    const double share = schedule_.share(i);
    const StreamOrder order = {hash_values(options.seed, round, Purpose::kDocument, source.key),
                               options.shuffle, share_of(options.window, share, sources.size()), lane,
                               options.lanes};
    ReadAhead ahead;
    const double threads = static_cast<double>(workers.encoding.max_threads()) * ahead_share;
    ahead.chunks += static_cast<size_t>(4 * threads * (options.in_turn ? 1 : share));
    if (options.epochs && (options.stop != Stop::kAllExhausted || sources.size() == 1)) {
      ahead.passes = progress.cursor.pass + *options.epochs - std::min(*options.epochs, progress.epochs);
    }
    streams_.push_back(source.documents ? open_store_stream(source, order, progress.cursor)
                                        : open_text_stream(source, order, progress.cursor, ahead, workers));
    if (!options.in_turn) streams_.back()->start();
  }
}

void Mixer::verify() {
  for (const auto& stream : streams_) stream->verify();
}

bool Mixer::finished() const {
  if (!options_.epochs) return false;
  if (options_.stop != Stop::kFirstExhausted) return epoch_ >= *options_.epochs;
  return std::ranges::max_element(front_.sources, {}, &SourceProgress::epochs)->epochs >= *options_.epochs;
}

std::optional<Document> Mixer::next() {
  std::optional<uint32_t> chosen;
  while (!chosen) {
    if (finished()) return std::nullopt;
    chosen = choose();
  }
  const uint32_t source = *chosen;
  SourceItem item = std::move(heads_[source]->item);
  heads_[source].reset();
  Document& document = item.document;

  SourceProgress& progress = front_.sources[source];
  count_record(source, item);
  ReadCounts& counts = progress.counts;
  counts.cut_tokens += document.full_length() - document.length;
  counts.cut_documents += document.length < document.full_length() || item.outcome.cut_chars > 0;
  if (document.origin.pass > 0) {
    const bool first = counts.repeated++ == 0;
    if (first) {
      notices_.push_back({Notice::Kind::kFirstRepeat,
                          "source '" + sources_[source].name + "' has been read through and starts again"});
    }
  }
  progress.units += options_.by_documents ? 1 : document.length;
  progress.barren = 0;
  ++progress.documents;
  front_.run = {source, (front_.run.left > 0 ? front_.run.left : options_.run_length) - 1};
  record_change(source, front_.run);
  return std::move(document);
}

// Returns nothing when a pass ended on the way, since that changes who may be chosen.
std::optional<uint32_t> Mixer::choose() {
  if (front_.run.left > 0) {
    const auto source = static_cast<uint32_t>(front_.run.source);
    if (!waits(source)) return find_head(source) ? std::optional(source) : std::nullopt;
    front_.run.left = 0;
  }
  std::optional<uint32_t> earliest;
  for (uint32_t source = 0; source < sources_.size(); ++source) {
    if (waits(source)) continue;
    if (!find_head(source)) return std::nullopt;
    if (options_.in_turn) return source;
    if (!earliest || heads_[source]->due < heads_[*earliest]->due) earliest = source;
  }
  return earliest;
}

// Reads up to the source's next document, or else through the end of its pass.
bool Mixer::find_head(uint32_t source) {
  if (heads_[source]) return true;
  SourceProgress& progress = front_.sources[source];
  for (bool moved = false;; moved = true) {
    workers_.check_cancelled();
    SourceItem item = streams_[source]->next();
    if (item.ends_pass) {
      progress.cursor = std::move(item.after);
      end_pass(source);
      return false;
    }
    if (admit(source, item)) {
      if (moved) record_change(source);
      const uint64_t units = options_.by_documents ? options_.run_length : item.document.length;
      const Schedule::Time due = schedule_.due(source, progress.units, units, item.document.key);
      heads_[source] = {std::move(item), due};
      return true;
    }
    count_record(source, item);
  }
}

// Makes a record ready to be given, or counts why it is left out.
bool Mixer::admit(uint32_t source, SourceItem& item) {
  using Status = RecordOutcome::Status;
  SourceProgress& progress = front_.sources[source];
  ReadCounts& counts = progress.counts;
  Document& document = item.document;
  const auto place = [&] { return sources_[source].locate(document.origin) + ": "; };
  switch (item.outcome.status) {
    case Status::kHeldOut:
      ++counts.held_out;
      return false;
    case Status::kEmpty:
      ++counts.empty;
      return false;
    case Status::kBad:
      if (!options_.skip_bad_records) {
        throw DataError(place() + *item.error + " (on_error: skip would count it and go on)");
      }
      if (counts.skipped++ < kSkipsLogged) {
        notices_.push_back({Notice::Kind::kSkipped, "skipped " + place() + *item.error});
      }
      return false;
    case Status::kDocument:
      break;
  }
  document.source = source;
  document.key = hash_values(key_, Purpose::kDocument, sources_[source].key, progress.documents);
  if (options_.transform) options_.transform->apply(document);
  if (fit_.apply(document)) return true;
  if (counts.dropped_documents++ == 0) {
    notices_.push_back({Notice::Kind::kFirstDrop,
                        "dropped " + place() + "its " + std::to_string(document.full_length()) +
                            " tokens do not fit a row, or what fits has nothing to train on; stats() counts "
                            "such documents"});
  }
  counts.dropped_tokens += document.full_length();
  return false;
}

void Mixer::count_record(uint32_t source, const SourceItem& item) {
  SourceProgress& progress = front_.sources[source];
  ReadCounts& counts = progress.counts;
  progress.cursor = item.after;
  ++counts.records;
  if (item.outcome.status != RecordOutcome::Status::kDocument) return;
  counts.bytes += item.document.text_bytes;
  counts.tokens += item.document.full_length();
  counts.cut_chars += item.outcome.cut_chars;
  counts.lone_surrogates += item.outcome.lone_surrogates;
  if (!item.outcome.has_special_text) return;
  if (counts.special_text++ == 0) {
    notices_.push_back({Notice::Kind::kSpecialText,
                        sources_[source].locate(item.document.origin) +
                            ": a special token's spelling in the text is kept as text; stats() counts such "
                            "documents, and the tokenizer's special_text: match makes them tokens"});
  }
}

void Mixer::end_pass(uint32_t source) {
  SourceProgress& progress = front_.sources[source];
  ++progress.epochs;
  ++progress.barren;
  check_fertile(source);
  record_change(source);

  const uint64_t previous = std::exchange(epoch_, least_epochs(front_));
  if (epoch_ == previous || options_.stop != Stop::kEachOnce) return;
  // Sources that waited are far behind their shares, and must not catch up in a burst.
  for (uint32_t other = 0; other < sources_.size(); ++other) {
    front_.sources[other].units = 0;
    record_change(other);
  }
}

// A source with nothing to give would otherwise spin an endless run, or end a finite one in silence.
void Mixer::check_fertile(uint32_t source) {
  const SourceProgress& progress = front_.sources[source];
  const ReadCounts& counts = progress.counts;
  const uint64_t empty_passes = progress.barren - (progress.documents > 0 ? 1 : 0);
  if (empty_passes <= (options_.lanes - 1) * kBarrenPassesPerLane) return;
  std::string message = "source '" + sources_[source].name + "' has no document to train on: of " +
                        std::to_string(counts.records) + " records, " + std::to_string(counts.empty) +
                        " were empty, " + std::to_string(counts.skipped) + " bad, " +
                        std::to_string(counts.held_out) + " held out and " +
                        std::to_string(counts.dropped_documents) + " dropped";
  if (counts.dropped_documents > 0) {
    throw DataError(message +
                    " as too long for a row or left with no loss. Raise seq_len, choose another layout or "
                    "overflow, or check that the records have a reply to train on");
  }
  if (!options_.epochs || options_.stop != Stop::kEachOnce) {
    throw DataError(message + ". Check its path and field, or remove it");
  }
  if (progress.epochs == 1) notices_.push_back({Notice::Kind::kNoDocuments, std::move(message)});
}

void Mixer::record_change(uint32_t source, std::optional<Run> run) {
  changes_.push_back({source, front_.sources[source], run});
  release(0);
}

void Mixer::release(size_t count) {
  // The anchor goes right up to the first unreleased document, past the records left out before it.
  while (!changes_.empty() && (count > 0 || !changes_.front().run)) {
    Change& change = changes_.front();
    anchor_.sources[change.source] = std::move(change.progress);
    if (change.run) {
      anchor_.run = *change.run;
      --count;
    }
    changes_.pop_front();
  }
}

}  // namespace tokenloom
