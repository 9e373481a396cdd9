#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tokenizer/scan.hpp"

namespace tokenloom {

// SentencePiece's precompiled rules: the size of a double-array trie, the trie, and the replacements, each
// ended by a NUL.
class CharacterMap {
 public:
  // No bytes mean no rules. Throws DataError, and so may a search that runs into damage.
  explicit CharacterMap(std::string_view bytes);

  struct Rule {
    size_t size;  // Of the text that it replaces.
    std::string_view replacement;
  };

  // The rules for a prefix of `text`.
  std::optional<Rule> shortest_rule(std::string_view text) const { return find<true>(text); }
  std::optional<Rule> longest_rule(std::string_view text) const { return find<false>(text); }

  // False if no rule starts with this character or a part of it.
  bool may_start_rule(std::string_view character) const { return may_go_on(root_, character); }

  // Passes over characters beyond ASCII at which no rule starts. It may stop before they end.
  const char* skip_unruled(const char* at, const char* end) const;

  // Marks each byte at which a rule may start. It leaves out most of printable ASCII.
  byte_lanes::Lanes flags(byte_lanes::Lanes bytes, byte_lanes::Lanes next) const {
    return ~within(bytes, ' ', '~') | (next < 0) | within(bytes, first_ruled_, last_ruled_);
  }
  // Neither flags() nor skip_unruled() will pass over the first character of `text`.
  void flag_also(std::string_view text);

 private:
  static uint32_t offset_of(uint32_t unit) { return unit >> 10 << ((unit & 1 << 9) >> 6); }
  static bool ends_rule(uint32_t unit) { return (unit & 1 << 8) != 0; }

  // Moves `base` to the child's, and returns the child's unit, or 0 if there is none.
  uint32_t step(uint32_t& base, char byte) const {
    const auto label = static_cast<uint8_t>(byte);
    const uint32_t slot = base ^ label;
    if (slot >= units_.size() || label == 0 || (units_[slot] & 0x800000FF) != label) return 0;
    base = slot ^ offset_of(units_[slot]);
    return units_[slot];
  }

  template <bool kShortest>
  std::optional<Rule> find(std::string_view text) const {
    uint32_t base = root_;
    uint32_t found_base = 0;
    size_t found_size = 0;
    for (size_t size = 1; size <= text.size(); ++size) {
      const uint32_t unit = step(base, text[size - 1]);
      if (unit == 0) break;
      if (!ends_rule(unit)) continue;
      found_base = base;
      found_size = size;
      if (kShortest) break;
    }
    if (found_size == 0) return std::nullopt;
    return Rule{found_size, replacement_at(found_base)};
  }

  std::string_view replacement_at(uint32_t base) const;
  bool may_go_on(uint32_t base, std::string_view bytes) const;
  template <typename Use>
  void for_each_wide_character(uint32_t base, const Use& use) const;
  void find_stops();

  std::vector<uint32_t> units_;
  std::string replacements_;
  // By code point, up to U+FFFF: whether it has a rule of its own, or comes second in one.
  std::vector<uint8_t> stops_ = std::vector<uint8_t>(0x10000);
  uint32_t root_ = 0;
  uint8_t first_ruled_ = 0x7F;
  uint8_t last_ruled_ = 0x7F;
};

[[noreturn]] void reject_character_map();

}  // namespace tokenloom
