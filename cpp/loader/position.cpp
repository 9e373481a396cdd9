#include "loader/position.hpp"

#include <algorithm>
#include <limits>
#include <string>

namespace tokenloom {
namespace {

// No run comes near this, and the arithmetic on smaller numbers cannot overflow.
constexpr int kNumberBits = 56;

// Lists of numbers keep a state small. Their order is part of the released format.
template <typename... Numbers>
Json list(Numbers... numbers) {
  return Json::Array{Json(numbers)...};
}

template <typename... Numbers>
void unlist(const Json& json, Numbers&... numbers) {
  const Json::Array& items = json.as_array();
  if (items.size() != sizeof...(numbers)) throw DataError("a list has the wrong length");
  size_t next = 0;
  ((numbers = items[next++].as_count()), ...);
  if (((numbers >> kNumberBits) || ...)) throw DataError("a number is out of range");
}

Json window_to_json(const WindowStart& window) {
  Json::Array open;
  for (const OpenSplit& place : window.open) {
    open.push_back(list(place.split, place.position.offset, place.position.line, place.countdown));
  }
  return Json::Object{{"at", list(window.number, window.records, window.opened, window.countdown)},
                      {"open", std::move(open)},
                      {"limits", list(window.limits.documents, window.limits.bytes)},
                      {"digest", list(window.digest >> 32, window.digest & 0xffffffff)}};
}

std::shared_ptr<const WindowStart> window_from_json(const Json& json) {
  auto window = std::make_shared<WindowStart>();
  unlist(json.at("at"), window->number, window->records, window->opened, window->countdown);
  for (const Json& item : json.at("open").as_array()) {
    OpenSplit& place = window->open.emplace_back();
    unlist(item, place.split, place.position.offset, place.position.line, place.countdown);
  }
  unlist(json.at("limits"), window->limits.documents, window->limits.bytes);
  if (window->limits.documents > 0 && window->limits.bytes == 0) throw DataError("a window has no size");
  uint64_t high = 0;
  unlist(json.at("digest"), high, window->digest);
  window->digest |= high << 32;
  return window;
}

Json source_to_json(const SourceProgress& progress, const EmitCounts& emitted) {
  Json::Array read;
  for (const auto& [name, count] : kReadCounts) read.emplace_back(progress.counts.*count);
  const Cursor& cursor = progress.cursor;
  return Json::Object{{"cursor", list(cursor.pass, cursor.taken)},
                      {"window", cursor.window ? window_to_json(*cursor.window) : Json()},
                      {"mix", list(progress.epochs, progress.units, progress.documents, progress.barren)},
                      {"read", std::move(read)},
                      {"emitted", list(emitted.documents, emitted.tokens, emitted.overlap, emitted.padding)}};
}

void source_from_json(const Json& json, SourceProgress& progress, EmitCounts& emitted) {
  unlist(json.at("cursor"), progress.cursor.pass, progress.cursor.taken);
  if (!json.at("window").is_null()) progress.cursor.window = window_from_json(json.at("window"));
  unlist(json.at("mix"), progress.epochs, progress.units, progress.documents, progress.barren);
  const Json::Array& read = json.at("read").as_array();
  for (size_t i = 0; i < std::min(read.size(), kReadCounts.size()); ++i) {
    progress.counts.*kReadCounts[i].second = read[i].as_count();
  }
  unlist(json.at("emitted"), emitted.documents, emitted.tokens, emitted.overlap, emitted.padding);
}

}  // namespace

LanePosition LanePosition::start(uint64_t lane, size_t sources) {
  LanePosition position;
  position.lane = lane;
  position.anchor.sources.resize(sources);
  position.emitted.resize(sources);
  position.front = position.anchor;
  return position;
}

void LanePosition::restart_at_anchor() {
  std::optional<uint64_t> epoch;
  for (const SourceProgress& progress : anchor.sources) {
    if (progress.counts.records > 0) epoch = std::min(epoch.value_or(progress.epochs), progress.epochs);
  }
  for (size_t i = 0; i < anchor.sources.size(); ++i) {
    SourceProgress& progress = anchor.sources[i];
    ReadCounts& counts = progress.counts;
    if (counts.records == 0) progress.epochs = epoch.value_or(0);
    const uint64_t again = emitted[i].documents - progress.documents;
    counts.repeated += again;
    counts.records += again;
    counts.tokens = emitted[i].tokens + counts.cut_tokens + counts.dropped_tokens;
    progress.documents += again;
    progress.units = 0;
  }
  anchor.run = {};
  layout = {0, 0, layout.ordinal + 1};
}

Json LanePosition::to_json() const {
  Json::Array sources;
  for (size_t i = 0; i < emitted.size(); ++i)
    sources.push_back(source_to_json(anchor.sources[i], emitted[i]));
  return Json::Object{{"sources", std::move(sources)},
                      {"run", list(anchor.run.source, anchor.run.left)},
                      {"layout", list(layout.offset, layout.done, layout.ordinal)}};
}

LanePosition LanePosition::from_json(uint64_t lane, const Json& json) {
  try {
    const Json::Array& sources = json.at("sources").as_array();
    LanePosition position = start(lane, sources.size());
    for (size_t i = 0; i < sources.size(); ++i) {
      if (!sources[i].is_null())
        source_from_json(sources[i], position.anchor.sources[i], position.emitted[i]);
    }
    unlist(json.at("run"), position.anchor.run.source, position.anchor.run.left);
    unlist(json.at("layout"), position.layout.offset, position.layout.done, position.layout.ordinal);
    return position;
  } catch (const DataError& error) {
    throw StateError("lane " + std::to_string(lane) + " of the state is damaged: " + error.what());
  }
}

Json Position::source_counts() const {
  Json::Array sources;
  for (size_t i = 0; i < lanes.front().emitted.size(); ++i) {
    ReadCounts read;
    EmitCounts emitted;
    uint64_t passes = std::numeric_limits<uint64_t>::max();
    for (const LanePosition& lane : lanes) {
      for (const auto& [name, count] : kReadCounts) read.*count += lane.front.sources[i].counts.*count;
      read.dropped_documents += lane.emitted[i].dropped_documents;
      read.dropped_tokens += lane.emitted[i].dropped_tokens;
      emitted.documents += lane.emitted[i].documents;
      emitted.tokens += lane.emitted[i].tokens;
      emitted.overlap += lane.emitted[i].overlap;
      emitted.padding += lane.emitted[i].padding;
      passes = std::min(passes, lane.front.sources[i].cursor.pass);
    }
    Json::Object counts = {{"documents", emitted.documents},
                           {"tokens", emitted.tokens},
                           {"tokens_overlapped", emitted.overlap},
                           {"padding", emitted.padding},
                           {"passes", passes}};
    for (const auto& [name, count] : kReadCounts) counts.emplace_back(name, read.*count);
    sources.emplace_back(std::move(counts));
  }
  return sources;
}

}  // namespace tokenloom
