#include "tokenizer/load/json_parts.hpp"
#include "tokenizer/normalize/character_map.hpp"
#include "tokenizer/normalize/edits.hpp"
#include "tokenizer/normalize/sentencepiece.hpp"
#include "tokenizer/normalize/unicode_steps.hpp"

namespace tokenloom {
namespace {

using unicode::Form;
using unicode::PropertyTable;

std::string decode_base64(std::string_view text) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  while (text.ends_with('=')) text.remove_suffix(1);
  std::string bytes;
  uint32_t bits = 0;
  int count = 0;
  for (const char digit : text) {
    const size_t value = kDigits.find(digit);
    if (value == std::string_view::npos) reject_character_map();
    bits = bits << 6 | static_cast<uint32_t>(value);
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes += static_cast<char>(bits >> count);
  }
  return bytes;
}

NormalizerPtr read_replace(const Json& step) {
  const std::string& content = step.at("content").as_string();
  const Json& literal = step.at("pattern")["String"];
  if (literal.is_string() && !literal.as_string().empty()) return make_replace(literal.as_string(), content);
  const Json& regex = step.at("pattern")["Regex"];
  if (is_text(regex.is_object() ? regex["pattern"] : regex, " {2,}")) return make_replace_space_runs(content);
  reject_step("normalizer", step);
}

void read_bert(const Json& step, const PropertyTable& table, std::vector<NormalizerPtr>& steps) {
  const bool lowercase = step.at("lowercase").as_bool();
  steps.push_back(
      make_bert_cleaning(step.at("clean_text").as_bool(), step.at("handle_chinese_chars").as_bool(), table));
  if (flag_or(step["strip_accents"], lowercase)) {
    steps.push_back(make_unicode_form(Form::kNfd, table));
    steps.push_back(make_removal(unicode::kBertAccent, table));
  }
  if (lowercase) steps.push_back(make_lowercase(table));
}

std::optional<Form> form_of(const Json& step) {
  if (is_type(step, "NFC")) return Form::kNfc;
  if (is_type(step, "NFD")) return Form::kNfd;
  if (is_type(step, "NFKC")) return Form::kNfkc;
  if (is_type(step, "NFKD")) return Form::kNfkd;
  return std::nullopt;
}

NormalizerPtr read_single(const Json& step, const PropertyTable& table) {
  if (const std::optional<Form> form = form_of(step)) return make_unicode_form(*form, table);
  if (is_type(step, "Lowercase")) return make_lowercase(table);
  if (is_type(step, "StripAccents")) return make_removal(unicode::kMark, table);
  if (is_type(step, "Strip"))
    return make_strip(step.at("strip_left").as_bool(), step.at("strip_right").as_bool());
  if (is_type(step, "Prepend")) return make_prepend(step.at("prepend").as_string());
  if (is_type(step, "Replace")) return read_replace(step);
  if (!is_type(step, "Precompiled")) reject_step("normalizer", step);
  const std::string bytes = decode_base64(step.at("precompiled_charsmap").as_string());
  if (bytes.empty()) reject_character_map();
  return make_precompiled_normalizer(bytes);
}

}  // namespace

NormalizerChain read_normalizer(Steps steps, const PropertyTable& table) {
  NormalizerChain chain;
  for (const Json* step : steps) {
    if (is_type(*step, "BertNormalizer")) {
      read_bert(*step, table, chain.steps);
    } else {
      chain.steps.push_back(read_single(*step, table));
    }
  }
  return chain;
}

bool keeps_text_start(Steps normalizer) {
  for (const Json* step : normalizer) {
    // When a character map deletes the first character, the reference does not record it.
    if (form_of(*step) || is_type(*step, "Lowercase") || is_type(*step, "Precompiled")) continue;
    if (is_type(*step, "Strip") && !step->at("strip_left").as_bool()) continue;
    if (step != normalizer.back() || !is_type(*step, "Replace")) return false;
    // A text that starts with one of these gets no prefix wherever it starts.
    const std::string& content = step->at("content").as_string();
    return content.starts_with(' ') || content.starts_with(kMetaspace);
  }
  return true;
}

}  // namespace tokenloom
