#include "tokenizer/load/json_splits.hpp"

#include <algorithm>

#include "tokenizer/byte_spelling.hpp"
#include "tokenizer/normalize/edits.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

using regex::Dialect;
using regex::Split;
using regex::Tree;
using unicode::PropertyTable;
using enum Split::Behavior;

bool is_byte_level(const Json* step) { return is_type(*step, "ByteLevel"); }

struct Regex {
  std::string_view pattern;
  Dialect dialect;
};

// `tokenizers` 1 writes an object that names the syntax.
Regex regex_of(const Json& regex) {
  if (regex.is_string()) return {regex.as_string(), Dialect::kOniguruma};
  const std::string& syntax = regex.at("syntax").as_string();
  if (syntax != "fancy_regex" && syntax != "oniguruma") throw Unsupported("the syntax " + syntax);
  return {regex.at("pattern").as_string(), syntax == "oniguruma" ? Dialect::kImitated : Dialect::kFancy};
}

Tree literal(std::string_view text) {
  if (text.size() > 4096) throw Unsupported("a string of more than 4,096 bytes");
  Tree tree;
  for (size_t at = 0; at < text.size(); at += utf8::char_size(text[at])) {
    tree.parts.push_back(Tree::of(regex::CharSet(utf8::decode(&text[at]).code_point)));
  }
  return tree;
}

Split::Behavior behavior_of(const Json& step) {
  constexpr std::pair<std::string_view, Split::Behavior> kNames[] = {
      {"Isolated", kIsolated},
      {"Removed", kRemoved},
      {"Contiguous", kContiguous},
      {"MergedWithPrevious", kMergedWithPrevious},
      {"MergedWithNext", kMergedWithNext}};
  if (step["behavior"].is_null()) return kIsolated;
  for (const auto& [name, behavior] : kNames) {
    if (step["behavior"].as_string() == name) return behavior;
  }
  throw Unsupported("an unknown behavior");
}

void append_splits(const Json& step, const PropertyTable& table, std::vector<Split>& splits) {
  const auto own = [](std::string_view pattern) { return regex::parse(pattern, Dialect::kFancy); };
  const auto one_of = [&](unicode::Property kind) { return Tree::of(regex::CharSet(table.edges_of(kind))); };
  if (is_type(step, "Split")) {
    const Json& text = step.at("pattern")["String"];
    const Regex regex = text.is_null() ? regex_of(step.at("pattern").at("Regex")) : Regex{};
    splits.push_back({text.is_null() ? regex::parse(regex.pattern, regex.dialect) : literal(text.as_string()),
                      behavior_of(step), flag_or(step["invert"], false)});
  } else if (is_type(step, "Digits")) {
    splits.push_back(
        {one_of(unicode::kNumeric), step.at("individual_digits").as_bool() ? kIsolated : kContiguous});
  } else if (is_type(step, "Punctuation")) {
    splits.push_back({one_of(unicode::kBertPunctuation), behavior_of(step)});
  } else if (is_type(step, "Whitespace")) {
    splits.push_back({own(R"(\w+|[^\w\s]+)"), kRemoved, true});
  } else if (is_type(step, "WhitespaceSplit") || is_type(step, "BertPreTokenizer")) {
    splits.push_back({own(R"(\s)"), kRemoved});
    if (is_type(step, "BertPreTokenizer")) splits.push_back({one_of(unicode::kBertPunctuation)});
  } else if (is_type(step, "CharDelimiterSplit")) {
    splits.push_back({literal(step.at("delimiter").as_string()), kRemoved});
  } else if (is_type(step, "FixedLength")) {
    splits.push_back({own("(?s).{1," + std::to_string(step.at("length").as_count()) + "}")});
  } else {
    throw Unsupported("the step " + type_of(step));
  }
}

std::vector<Split> read_splits(Steps steps, const PropertyTable& table) {
  std::vector<Split> splits;
  for (const Json* step : steps) append_splits(*step, table, splits);
  return splits;
}

// The tuned scanners' patterns mean the same in each dialect.
std::optional<SplitPattern> recognize(Steps steps, bool ends_with_gpt2, const PropertyTable& table) {
  std::vector<std::string_view> regexes;
  for (const Json* step : steps) {
    if (is_type(*step, "Digits") && step->at("individual_digits").as_bool() &&
        &table == &PropertyTable::get()) {
      regexes.push_back(kDigitsStep);
      continue;
    }
    if (!is_type(*step, "Split") || step->at("pattern")["Regex"].is_null()) return std::nullopt;
    // A known pattern that stands alone matches every character, so removing the rest removes nothing.
    const bool keeps_matches = behavior_of(*step) == kRemoved && flag_or((*step)["invert"], false) &&
                               steps.size() == 1 && !ends_with_gpt2;
    const auto [pattern, dialect] = regex_of(step->at("pattern")["Regex"]);
    if ((behavior_of(*step) != kIsolated && !keeps_matches) || pattern == kDigitsStep) return std::nullopt;
    regexes.push_back(dialect == Dialect::kFancy && pattern == kPossessiveGpt2Regex ? kGpt2Regex : pattern);
  }
  if (ends_with_gpt2) regexes.push_back(kGpt2Regex);
  return recognize_split_pattern(regexes);
}

}  // namespace

std::shared_ptr<const regex::Pretokenizer> compile_splits(Steps steps, const PropertyTable& table) {
  auto pretokenizer = std::make_shared<regex::Pretokenizer>();
  pretokenizer->add_splits(read_splits(steps, table));
  return pretokenizer;
}

bool removes_spaces(Steps steps) {
  return std::ranges::any_of(steps, [](const Json* step) {
    return is_type(*step, "Whitespace") || is_type(*step, "WhitespaceSplit") ||
           is_type(*step, "BertPreTokenizer");
  });
}

bool has_byte_level(Steps steps) { return std::ranges::any_of(steps, is_byte_level); }

ByteSplitting read_byte_level_splits(Steps steps, const PropertyTable& table, NormalizerChain& preparation) {
  if (is_type(*steps[0], "PrefixSpace")) {
    preparation.steps.push_back(make_leading_space());
    steps = steps.subspan(1);
  }
  const auto byte_level = std::ranges::find_if(steps, is_byte_level);
  const Steps before(steps.begin(), byte_level);
  const Steps after(byte_level + 1, steps.end());
  const bool uses_regex = flag_or((**byte_level)["use_regex"], true);
  const bool adds_spaces = (**byte_level).at("add_prefix_space").as_bool();
  if (adds_spaces && before.empty()) preparation.steps.push_back(make_leading_space());
  const bool adds_inner_spaces = adds_spaces && !before.empty();
  if (after.empty() && !adds_inner_spaces) {
    if (const std::optional<SplitPattern> known = recognize(before, uses_regex, table)) return *known;
  }

  auto pretokenizer = std::make_shared<regex::Pretokenizer>();
  std::vector<Split> splits = read_splits(before, table);
  if (adds_inner_spaces) {
    pretokenizer->add_splits(std::exchange(splits, {}));
    pretokenizer->add_leading_spaces();
  }
  if (uses_regex) splits.push_back({regex::parse(kGpt2Regex, Dialect::kOniguruma)});
  pretokenizer->add_splits(splits);
  pretokenizer->add_byte_splits(read_splits(after, table), kByteSpellings);
  return pretokenizer;
}

}  // namespace tokenloom
