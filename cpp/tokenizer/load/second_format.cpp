#include "tokenizer/load/second_format.hpp"

#include <algorithm>

#include "tokenizer/load/json_parts.hpp"

namespace tokenloom {
namespace {

using Object = Json::Object;

Json without(const Json& object, std::string_view key) {
  Object members = object.as_object();
  std::erase_if(members, [&](const auto& member) { return member.first == key; });
  return members;
}

// Returns whether it has taken the place of the pre-tokenizer too.
bool append_metaspace(const Json& step, Steps splits, Json::Array& steps) {
  const bool splits_words = splits.size() == 1 && is_type(*splits[0], "Split") &&
                            (*splits[0])["pattern"]["String"].dump() == step["replacement"].dump() &&
                            is_text((*splits[0])["behavior"], "MergedWithNext") &&
                            !flag_or((*splits[0])["invert"], false);
  const Json& spaces = step["whitespace_match"];
  if (is_text(spaces, "any_unicode") && splits_words && is_text(step["prepend"], "always")) {
    steps.emplace_back(Object{{"type", "WhitespaceSplit"}});
  } else if (!is_text(spaces, "only_space")) {
    steps.emplace_back(Object{{"type", "piece_normalizer"}, {"step", step}});
  }
  steps.emplace_back(Object{{"type", "Metaspace"},
                            {"replacement", step.at("replacement")},
                            {"prepend_scheme", step.at("prepend")},
                            {"split", splits_words}});
  return splits_words;
}

Json pre_tokenizer_of(const TokenizerJson& file) {
  Json::Array steps;
  std::vector<const Json*> splits = steps_of(file.root["pre_tokenizer"]);
  const Json& piece = file.root["piece_normalizer"];
  if (is_type(piece, "Metaspace")) {
    if (append_metaspace(piece, splits, steps)) splits.clear();
  } else if (!piece.is_null()) {
    steps.push_back(piece);
  }
  for (const Json* step : splits) steps.push_back(*step);
  if (flag_or(file.model["byte_level"], false)) {
    steps.emplace_back(Object{{"type", "ByteLevel"}, {"add_prefix_space", false}, {"use_regex", false}});
  }
  return Object{{"type", "Sequence"}, {"pretokenizers", std::move(steps)}};
}

// Its templates hold ids where the first format's hold names.
Json post_processor_of(const Json& processor) {
  if (!is_type(processor, "TemplateProcessing")) return processor;
  Object members;
  Object tokens;
  for (const char* form : {"single", "pair"}) {
    if (processor[form].is_null()) continue;
    Json::Array items;
    for (const Json& item : processor[form].as_array()) {
      const bool is_text = item["ids"].is_null();
      const Json name = is_text ? item.at("seq") : Json(std::to_string(tokens.size()));
      if (!is_text) tokens.emplace_back(name.as_string(), Object{{"ids", item["ids"]}});
      const Json type = item["type_id"].is_null() ? Json(0) : item["type_id"];
      items.emplace_back(
          Object{{is_text ? "Sequence" : "SpecialToken", Object{{"id", name}, {"type_id", type}}}});
    }
    members.emplace_back(form, std::move(items));
  }
  members.emplace_back("special_tokens", std::move(tokens));
  members.emplace_back("type", "TemplateProcessing");
  return members;
}

}  // namespace

void rewrite_as_first_format(TokenizerJson& file) {
  Object root = file.root.as_object();  // Of two members with one key, the later counts.
  root.emplace_back("pre_tokenizer", pre_tokenizer_of(file));
  root.emplace_back("post_processor", post_processor_of(file.root["post_processor"]));
  file.root = std::move(root);
  file.model = without(file.model, "byte_level");
}

}  // namespace tokenloom
