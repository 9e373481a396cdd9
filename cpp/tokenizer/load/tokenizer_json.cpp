#include <algorithm>
#include <bit>
#include <map>

#include "tokenizer/load/json_parts.hpp"
#include "tokenizer/load/second_format.hpp"

namespace tokenloom {
namespace {

// The reference ignores the ids that the file gives, and numbers the tokens itself.
void read_added_tokens(const TokenizerJson& file, Vocabulary& vocabulary) {
  if (file.root["added_tokens"].is_null()) return;
  auto next_id =
      static_cast<TokenId>(file.scores.empty() ? vocabulary.distinct_pieces() : file.scores.size());
  for (const Json& entry : file.root["added_tokens"].as_array()) {
    AddedToken token{entry.at("content").as_string()};
    if (token.spelling.empty()) continue;
    const std::optional<TokenId> known = vocabulary.find(token.spelling);
    const AddedToken* earlier = known ? vocabulary.added_token(*known) : nullptr;
    token.id = known ? *known : next_id++;
    token.special = entry.at("special").as_bool() || (earlier != nullptr && earlier->special);
    token.normalized = entry.at("normalized").as_bool();
    token.lstrip = entry.at("lstrip").as_bool();
    token.rstrip = entry.at("rstrip").as_bool();
    token.single_word = entry.at("single_word").as_bool();
    vocabulary.add(std::move(token));
  }
}

void read_ranked_special_tokens(const TokenizerJson& file, Vocabulary& vocabulary) {
  for (const Json& entry : file.root.at("added_tokens").as_array()) {
    AddedToken token{entry.at("content").as_string(), as_token_id(entry.at("id")), true};
    if (token.spelling.empty()) throw DataError("a special token is empty");
    token.templates_only = flag_or(entry["templates_only"], false);
    vocabulary.added_token(token.id) == nullptr ? vocabulary.add(std::move(token))
                                                : vocabulary.add_alias(std::move(token));
  }
}

void read_template(const Json& step, std::vector<TokenId>& before, std::vector<TokenId>& after) {
  int texts = 0;
  for (const Json& item : step.at("single").as_array()) {
    if (item["SpecialToken"].is_null()) {
      ++texts;
      continue;
    }
    const Json& token = step.at("special_tokens").at(item["SpecialToken"].at("id").as_string());
    for (const Json& id : token.at("ids").as_array())
      (texts == 0 ? before : after).push_back(as_token_id(id));
  }
  if (texts != 1) throw DataError("its post-processor's template does not hold the text exactly once");
}

void read_post_processor(const Json& processor, LoadedTokenizer& loaded) {
  for (const Json* step : steps_of(processor)) {
    std::vector<TokenId> before;
    if (!(*step)["single"].is_null()) {
      read_template(*step, before, loaded.ids_after);
    } else if (!(*step)["cls"].is_null()) {
      const auto id_of = [&](const char* name) {
        const Json::Array& pair = step->at(name).as_array();
        if (pair.size() != 2) throw DataError("its post-processor's '" + std::string(name) + "' has no id");
        return as_token_id(pair[1]);
      };
      before.push_back(id_of("cls"));
      loaded.ids_after.push_back(id_of("sep"));
    } else if (!is_type(*step, "ByteLevel")) {
      throw DataError("its post-processor is of the unknown type '" + type_of(*step) + "'");
    }
    loaded.ids_before.insert(loaded.ids_before.begin(), before.begin(), before.end());
  }
}

// Leaves out what does not decide ids, and the defaults that some versions of the reference write and others
// do not.
void add_options(const Json& step, Fingerprint& fingerprint) {
  const bool is_metaspace = is_type(step, "Metaspace");
  std::map<std::string, std::string> options;
  for (const auto& [key, value] : step.as_object()) {
    const std::string written = value.dump();
    if (key == "type" || key == "trim_offsets" || key == "str_rep" || value.is_null()) continue;
    if (key == kExactScores) continue;  // The scores' last bits are left out too.
    if (is_metaspace && (key == "add_prefix_space" || written == "\"always\"")) continue;
    const bool is_on_by_default = key == "use_regex" || key == "split";
    const bool is_off = written == "false" || written == "\"\"";
    if (key == "strip_accents" || (is_on_by_default ? is_off : !is_off)) options[key] = written;
  }
  for (const auto& [key, written] : options) {
    fingerprint.add(key);
    fingerprint.add(written);
  }
}

Fingerprint fingerprint_of(const TokenizerJson& file) {
  Fingerprint fingerprint;
  for (const char* part : {"normalizer", "pre_tokenizer"}) {
    fingerprint.add(part);
    for (const Json* step : steps_of(file.root[part])) {
      fingerprint.add((*step)["type"].dump());
      add_options(*step, fingerprint);
    }
  }
  fingerprint.add(file.model_type);
  if (file.format != TokenizerJson::Format::kFirst) fingerprint.add(file.root["version"].as_string());
  add_options(file.model, fingerprint);
  uint64_t pieces = 0;  // A sum, since the order of an object's members means nothing.
  for (const auto& [text, id] : file.pieces) pieces += hash_values(hash_bytes(text), id);
  fingerprint.add(pieces);
  // A score's last bits change when the reference reads and writes it.
  for (const double score : file.scores) fingerprint.add(std::bit_cast<uint32_t>(static_cast<float>(score)));
  for (const auto& [left, right] : file.merges) {
    fingerprint.add(left);
    fingerprint.add(right);
  }
  return fingerprint;
}

}  // namespace

LoadedTokenizer load_tokenizer_json(std::string_view bytes, const TokenAdditions& additions) {
  TokenizerJson file(bytes);
  if (file.format == TokenizerJson::Format::kSecond) rewrite_as_first_format(file);
  Vocabulary vocabulary(file.pieces);
  (file.has_ranks() ? read_ranked_special_tokens : read_added_tokens)(file, vocabulary);
  LoadedTokenizer loaded;
  read_post_processor(file.root["post_processor"], loaded);
  finish_vocabulary(std::move(vocabulary), additions, fingerprint_of(file), loaded);
  const auto id_of_role = [&](const char* role) {
    const Json& token = file.root["role_to_token"][role];
    const bool is_named = file.format == TokenizerJson::Format::kSecond && token.is_string();
    return is_named ? loaded.vocabulary->find(token.as_string()) : std::nullopt;
  };
  loaded.eos_id = id_of_role("eos_token");
  loaded.pad_id = id_of_role("pad_token");
  try_native(loaded, [&](Pipeline& pipeline) {
    pipeline.decode_rules = read_decoder(file.root["decoder"]);
    pipeline.decode_rules.shows_added_tokens = file.has_ranks();
    read_encoding_parts(file, pipeline);
  });
  return loaded;
}

}  // namespace tokenloom
