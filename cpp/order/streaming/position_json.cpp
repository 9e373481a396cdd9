#include <algorithm>
#include <string>

#include "order/streaming/position.hpp"

namespace tokenloom {
namespace {

// No run comes near this, and the arithmetic on smaller numbers cannot overflow.
constexpr int64_t kLargest = (int64_t{1} << 56) - 1;

// Lists of numbers keep a state small. Their order is part of the released format, so a new number goes last.
template <typename... Numbers>
Json::Array list(Numbers... numbers) {
  return Json::Array{Json(std::move(numbers))...};
}

int64_t number_in(const Json& item, int64_t least) {
  if (item.as_int() < least || item.as_int() > kLargest) throw DataError("a number is out of range");
  return item.as_int();
}

// Earlier states hold only the first `required` of the numbers.
template <typename... Numbers>
void unlist(const Json& json, size_t required, Numbers&... numbers) {
  const Json::Array& items = json.as_array();
  if (items.size() < required) throw DataError("a list is too short");
  size_t next = 0;
  ((numbers = next < items.size() ? number_in(items[next++], 0) : 0), ...);
}

std::vector<uint64_t> numbers_in(const Json& json) {
  std::vector<uint64_t> numbers;
  for (const Json& item : json.as_array()) numbers.push_back(number_in(item, 0));
  return numbers;
}

Json shape_to_json(const WindowShape& shape) {
  Json::Array unfinished;
  for (const auto& [split, records] : shape.unfinished) unfinished.emplace_back(list(split, records));
  return list(shape.splits, std::move(unfinished), Json::Array(shape.sums.begin(), shape.sums.end()));
}

WindowShape shape_from_json(const Json& json) {
  const Json::Array& parts = json.as_array();
  if (parts.size() < 3) throw DataError("a list is too short");
  WindowShape shape = {static_cast<uint64_t>(number_in(parts[0], 0)), {}, numbers_in(parts[2])};
  for (const Json& item : parts[1].as_array()) {
    uint64_t split = 0, records = 0;
    unlist(item, 2, split, records);
    shape.unfinished[split] = records;
  }
  if (shape.sums.size() != std::min<uint64_t>(shape.splits, WindowShape::kSums))
    throw DataError("a window has the wrong number of sums");
  return shape;
}

Json changes_to_json(const WindowStart& window) {
  Json::Array additions, rereads;
  for (const Addition& one : window.additions) additions.emplace_back(list(one.first_pass, one.opened));
  for (const Reread& one : window.rereads)
    rereads.emplace_back(list(one.split, one.offset, one.more, uint64_t{one.is_open}));
  return Json::Object{{"additions", std::move(additions)},
                      {"rereads", std::move(rereads)},
                      {"owed", window.owed},
                      {"taken", Json::Array(window.taken_before.begin(), window.taken_before.end())}};
}

void changes_from_json(const Json& json, WindowStart& window) {
  for (const Json& item : json.at("additions").as_array()) {
    Addition& one = window.additions.emplace_back();
    unlist(item, 2, one.first_pass, one.opened);
  }
  for (const Json& item : json.at("rereads").as_array()) {
    Reread& one = window.rereads.emplace_back();
    unlist(item, 4, one.split, one.offset, one.more, one.is_open);
  }
  window.owed = number_in(json.at("owed"), 0);
  window.taken_before = numbers_in(json.at("taken"));
}

Json window_to_json(const WindowStart& window) {
  Json::Array open;
  for (const OpenSplit& place : window.open) {
    Json::Array numbers = list(place.split, place.position.offset, place.position.line, place.countdown);
    numbers.insert(numbers.end(), place.leads.begin(), place.leads.end());
    open.emplace_back(std::move(numbers));
  }
  Json::Object saved{{"at", list(window.number, window.records, window.opened, window.countdown)},
                     {"open", std::move(open)},
                     {"limits", list(window.limits.documents, window.limits.bytes)},
                     {"digest", list(window.digest >> 32, window.digest & 0xffffffff)}};
  if (window.shape.splits > 0) saved.emplace_back("shape", shape_to_json(window.shape));
  if (!window.additions.empty() || !window.taken_before.empty())
    saved.emplace_back("changes", changes_to_json(window));
  return saved;
}

std::shared_ptr<const WindowStart> window_from_json(const Json& json) {
  auto window = std::make_shared<WindowStart>();
  unlist(json.at("at"), 4, window->number, window->records, window->opened, window->countdown);
  for (const Json& item : json.at("open").as_array()) {
    OpenSplit& place = window->open.emplace_back();
    unlist(item, 4, place.split, place.position.offset, place.position.line, place.countdown);
    for (const Json& lead : std::span(item.as_array()).subspan(4))
      place.leads.push_back(number_in(lead, -kLargest));
  }
  unlist(json.at("limits"), 2, window->limits.documents, window->limits.bytes);
  if (window->limits.documents > 0 && window->limits.bytes == 0) throw DataError("a window has no size");
  uint64_t high = 0;
  unlist(json.at("digest"), 2, high, window->digest);
  window->digest |= high << 32;
  if (!json["shape"].is_null()) window->shape = shape_from_json(json["shape"]);
  if (!json["changes"].is_null()) changes_from_json(json["changes"], *window);
  return window;
}

Json source_to_json(const SourcePosition& source) {
  const SourceProgress& anchor = source.anchor;
  const Cursor& cursor = anchor.cursor;
  const EmitCounts& emitted = source.counts.emitted;
  Json::Array read;
  for (const auto& [name, count] : kReadCounts) read.emplace_back(anchor.counts.*count);
  Json::Object json = {{"cursor", list(cursor.pass, cursor.taken, cursor.part)},
                       {"window", cursor.window ? window_to_json(*cursor.window) : Json()},
                       {"mix", list(anchor.epochs, anchor.units, anchor.documents, anchor.barren)},
                       {"read", std::move(read)},
                       {"emitted", list(emitted.documents, emitted.tokens, emitted.overlap, emitted.padding,
                                        emitted.earlier_documents, emitted.earlier_tokens)}};
  if (!source.excluded.empty())
    json.emplace_back("excluded", Json::Array(source.excluded.begin(), source.excluded.end()));
  return json;
}

std::shared_ptr<const SourcePosition> source_from_json(const Json& json) {
  auto source = std::make_shared<SourcePosition>();
  SourceProgress& anchor = source->anchor;
  EmitCounts& emitted = source->counts.emitted;
  unlist(json.at("cursor"), 2, anchor.cursor.pass, anchor.cursor.taken, anchor.cursor.part);
  if (!json.at("window").is_null()) anchor.cursor.window = window_from_json(json.at("window"));
  unlist(json.at("mix"), 4, anchor.epochs, anchor.units, anchor.documents, anchor.barren);
  const Json::Array& read = json.at("read").as_array();
  for (size_t i = 0; i < std::min(read.size(), kReadCounts.size()); ++i) {
    anchor.counts.*kReadCounts[i].second = read[i].as_count();
  }
  unlist(json.at("emitted"), 4, emitted.documents, emitted.tokens, emitted.overlap, emitted.padding,
         emitted.earlier_documents, emitted.earlier_tokens);
  if (const Json& excluded = json["excluded"]; !excluded.is_null()) {
    for (const Json& record : excluded.as_array()) source->excluded.push_back(number_in(record, 0));
  }
  source->counts.read = anchor.counts;
  source->counts.passes = anchor.cursor.pass;
  return source;
}

Json packer_to_json(const PackerPosition& packer) {
  if (packer.pool_start + packer.pool_done == 0) return list(packer.offset, packer.done, packer.ordinal);
  return list(packer.offset, packer.done, packer.ordinal, packer.pool_start, packer.pool_done);
}

LanePosition lane_from_json(uint64_t number, const Json& json) {
  const Json::Array& sources = json.at("sources").as_array();
  LanePosition lane = LanePosition::start(number, sources.size());
  for (size_t i = 0; i < sources.size(); ++i) {
    if (!sources[i].is_null()) lane.sources[i] = source_from_json(sources[i]);
  }
  unlist(json.at("run"), 2, lane.run.source, lane.run.left);
  unlist(json.at("layout"), 3, lane.packer.offset, lane.packer.done, lane.packer.ordinal,
         lane.packer.pool_start, lane.packer.pool_done);
  if (json["phases"].is_null()) return lane;
  for (const Json& item : json.at("phases").as_array()) {
    PhaseMark& mark = lane.phases.emplace_back();
    unlist(item, 2, mark.document, mark.phase);
  }
  return lane;
}

}  // namespace

Json StreamingPosition::to_json() const {
  Json::Object lanes;
  for (const auto& lane : lanes_) {
    Json::Array sources;
    for (const auto& source : lane->sources) sources.push_back(source_to_json(*source));
    Json::Object own = {{"sources", std::move(sources)},
                        {"run", list(lane->run.source, lane->run.left)},
                        {"layout", packer_to_json(lane->packer)}};
    Json::Array phases;
    for (const PhaseMark& mark : lane->phases) phases.emplace_back(list(mark.document, mark.phase));
    if (!phases.empty()) own.emplace_back("phases", std::move(phases));
    lanes.emplace_back(std::to_string(lane->lane), std::move(own));
  }
  return lanes;
}

std::shared_ptr<const StreamingPosition> StreamingPosition::from_json(const Json& json, size_t sources) {
  Lanes lanes;
  for (const auto& [name, lane] : json.as_object()) {
    try {
      const uint64_t number = Json::parse(name).as_count();
      lanes.push_back(std::make_shared<LanePosition>(lane.is_null() ? LanePosition::start(number, sources)
                                                                    : lane_from_json(number, lane)));
    } catch (const DataError& error) {
      throw StateError("lane " + name + " of the state is damaged: " + error.what());
    }
  }
  return std::make_shared<StreamingPosition>(std::move(lanes));
}

}  // namespace tokenloom
