#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace tokenloom {

// The regular expressions of byte-level pre-tokenizers are variations of four sets of rules.
struct SplitPattern {
  enum class Family : uint8_t { kGpt2, kLlama3, kO200k, kDeepSeek };

  Family family = Family::kGpt2;
  uint8_t max_digits = 0;          // In one pretoken: 1, 3, or 0 for any number.
  bool marks_are_letters = false;  // kLlama3 only.
  bool contractions = true;        // Only kO200k can go without.

  bool operator==(const SplitPattern&) const = default;
};

// What a ByteLevel step with `use_regex` splits on.
inline constexpr std::string_view kGpt2Regex =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
// The same, as `tiktoken` spells it.
inline constexpr std::string_view kPossessiveGpt2Regex =
    R"('(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s)";
// What a Digits step with `individual_digits` stands for.
inline constexpr std::string_view kDigitsStep = "Digits";

// The pattern that splits exactly as `steps` do in turn, if there is one. A step is the regex of a Split
// whose behaviour is Isolated and that is not inverted, or kDigitsStep.
std::optional<SplitPattern> recognize_split_pattern(std::span<const std::string_view> steps);

}  // namespace tokenloom
