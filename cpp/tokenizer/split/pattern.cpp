#include "tokenizer/split/pattern.hpp"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

namespace tokenloom {
namespace {

using Family = SplitPattern::Family;

struct KnownSteps {
  std::vector<std::string> steps;
  SplitPattern pattern;
};

std::vector<KnownSteps> known_steps() {
  const std::string contraction = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";
  const std::string prefix = R"([^\r\n\p{L}\p{N}]?)";
  const std::string spaces = R"(|\s*[\r\n]+|\s+(?!\S)|\s+)";
  const std::string upper = R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])";
  const std::string lower = R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])";
  const auto llama3 = [&](const char* letter, const std::string& digits, const char* other) {
    return contraction + "|" + prefix + letter + "+|" + digits + "| ?" + other + R"(+[\r\n]*)" + spaces;
  };
  const auto o200k = [&](const std::string& suffix, const std::string& digits) {
    return prefix + upper + "*" + lower + "+" + suffix + "|" + prefix + upper + "+" + lower + "*" + suffix +
           "|" + digits + R"(| ?[^\s\p{L}\p{N}]+[\r\n/]*)" + spaces;
  };
  const std::string deepseek =
      R"([!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+)"
      R"(| ?[\p{P}\p{S}]+[\r\n]*)" +
      spaces;

  std::vector<KnownSteps> known = {
      {{std::string(kGpt2Regex)}, {Family::kGpt2, 0}},
      {{std::string(kDigitsStep), std::string(kGpt2Regex)}, {Family::kGpt2, 1}},
      {{R"(\p{N}{1,3})", "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+", deepseek}, {Family::kDeepSeek, 3}},
  };
  for (const auto& [digits, most] : {std::pair<std::string, uint8_t>{R"(\p{N})", 1}, {R"(\p{N}{1,3})", 3}}) {
    known.push_back({{llama3(R"(\p{L})", digits, R"([^\s\p{L}\p{N}])")}, {Family::kLlama3, most}});
    known.push_back(
        {{llama3(R"([\p{L}\p{M}])", digits, R"([^\s\p{L}\p{M}\p{N}])")}, {Family::kLlama3, most, true}});
    known.push_back({{o200k(contraction + "?", digits)}, {Family::kO200k, most}});
    known.push_back({{o200k("", digits)}, {Family::kO200k, most, false, false}});
  }
  return known;
}

// Some files hold line breaks themselves where others hold their escapes.
std::string escape_line_breaks(std::string_view regex) {
  std::string escaped;
  char before = 0;
  for (const char byte : regex) {
    if (before != '\\' && (byte == '\r' || byte == '\n')) {
      escaped += byte == '\r' ? "\\r" : "\\n";
    } else {
      escaped += byte;
    }
    before = byte;
  }
  return escaped;
}

}  // namespace

std::optional<SplitPattern> recognize_split_pattern(std::span<const std::string_view> steps) {
  std::vector<std::string> escaped(steps.size());
  std::transform(steps.begin(), steps.end(), escaped.begin(), escape_line_breaks);
  for (const KnownSteps& known : known_steps()) {
    if (known.steps == escaped) return known.pattern;
  }
  return std::nullopt;
}

}  // namespace tokenloom
