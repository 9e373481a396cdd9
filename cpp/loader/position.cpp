#include "tokenloom/position.hpp"
#include "order/streaming/position.hpp"

namespace tokenloom {

Json Position::source_counts() const {
  Json::Array sources;
  for (const SourceCounts& counts : order ? order->counts() : std::vector<SourceCounts>()) {
    Json::Object named;
    for (const auto& [name, count] : kEmitCounts) named.emplace_back(name, counts.emitted.*count);
    named.emplace_back("passes", counts.passes);
    for (const auto& [name, count] : kReadCounts) named.emplace_back(name, counts.read.*count);
    sources.emplace_back(std::move(named));
  }
  return sources;
}

Json Position::to_json() const {
  return Json::Object{{"row", row}, {"filled", filler_rows}, {"lanes", order ? order->to_json() : Json()}};
}

Position Position::from_json(const Json& json) {
  try {
    Position position;
    position.row = json.at("row").as_count();
    position.filler_rows = json.at("filled").as_count();
    // "sources" is needed only where a lane is null.
    const size_t sources = json["sources"].is_null() ? 0 : json["sources"].as_count();
    if (!json.at("lanes").is_null()) position.order = StreamingPosition::from_json(json["lanes"], sources);
    return position;
  } catch (const DataError& error) {
    throw StateError(std::string("the state is damaged: ") + error.what());
  }
}

}  // namespace tokenloom
