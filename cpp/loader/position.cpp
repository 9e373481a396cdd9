#include "tokenloom/position.hpp"
#include "order/indexed/position.hpp"
#include "order/streaming/position.hpp"

namespace tokenloom {

Json Position::source_counts() const {
  Json::Array sources;
  for (const SourceCounts& counts : order ? order->counts() : std::vector<SourceCounts>()) {
    Json::Object named;
    for (const auto& [name, count] : kEmitCounts) named.emplace_back(name, counts.emitted.*count);
    named.emplace_back("passes", counts.passes);
    for (const auto& [name, count] : kReadCounts) named.emplace_back(name, counts.read.*count);
    if (counts.whole_run) {
      named.insert(named.end(), {{"rows", counts.whole_run->all},
                                 {"earlier_rows", counts.whole_run->earlier},
                                 {"tokens_repeated", counts.repeated_tokens}});
    }
    sources.emplace_back(std::move(named));
  }
  return sources;
}

Json Position::to_json() const {
  return Json::Object{{"row", row},
                      {"filled", filler_rows},
                      {"indexed", dynamic_cast<const IndexedPosition*>(order.get()) != nullptr},
                      {"lanes", order ? order->to_json() : Json()}};
}

Position Position::from_json(const Json& json) {
  try {
    Position position;
    position.row = json.at("row").as_count();
    position.filler_rows = json.at("filled").as_count();
    // "sources" is needed only where a lane is null.
    const size_t sources = json["sources"].is_null() ? 0 : json["sources"].as_count();
    const Json& lanes = json.at("lanes");
    if (lanes.is_null()) return position;
    if (json.at("indexed").as_bool()) {
      position.order = IndexedPosition::from_json(lanes, position.row, sources);
    } else {
      position.order = StreamingPosition::from_json(lanes, sources);
    }
    return position;
  } catch (const DataError& error) {
    throw StateError(std::string("the state is damaged: ") + error.what());
  }
}

}  // namespace tokenloom
