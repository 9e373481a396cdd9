#include "tokenizer/normalize/character_map.hpp"

#include <algorithm>
#include <cstring>

#include "tokenloom/error.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

constexpr uint32_t kIsValue = uint32_t{1} << 31;

}  // namespace

void reject_character_map() { throw DataError("the tokenizer's precompiled character map is damaged"); }

CharacterMap::CharacterMap(std::string_view bytes) {
  if (bytes.empty()) return;
  uint32_t trie_size = 0;
  if (bytes.size() <= sizeof trie_size) reject_character_map();
  std::memcpy(&trie_size, bytes.data(), sizeof trie_size);
  bytes.remove_prefix(sizeof trie_size);
  if (trie_size == 0 || trie_size % sizeof(uint32_t) != 0 || trie_size >= bytes.size())
    reject_character_map();
  units_.resize(trie_size / sizeof(uint32_t));
  std::memcpy(units_.data(), bytes.data(), trie_size);
  replacements_ = bytes.substr(trie_size);
  if (replacements_.back() != '\0' || !utf8::is_valid(replacements_)) reject_character_map();
  for (uint32_t slot = 0; slot < units_.size(); ++slot) {
    if ((units_[slot] & kIsValue) != 0) replacement_at(slot);
  }
  root_ = offset_of(units_[0]);

  // A rule that goes on beyond ASCII is flagged by its second byte.
  for (char first = ' '; first <= '~'; ++first) {
    uint32_t base = root_;
    const uint32_t unit = step(base, first);
    bool is_ruled = ends_rule(unit);
    for (int second = 1; unit != 0 && second < 0x80; ++second) {
      uint32_t child = base;
      is_ruled |= step(child, static_cast<char>(second)) != 0;
    }
    if (is_ruled) flag_also(first);
  }
}

void CharacterMap::flag_also(char byte) {
  if (byte < ' ' || byte > '~') return;
  const auto value = static_cast<uint8_t>(byte);
  last_ruled_ = first_ruled_ == 0x7F ? value : std::max(last_ruled_, value);
  first_ruled_ = std::min(first_ruled_, value);
}

bool CharacterMap::may_start_rule(std::string_view character) const {
  uint32_t base = root_;
  for (const char byte : character) {
    const uint32_t unit = step(base, byte);
    if (unit == 0 || ends_rule(unit)) return unit != 0;
  }
  return true;
}

std::string_view CharacterMap::replacement_at(uint32_t base) const {
  if (base >= units_.size()) reject_character_map();
  const uint32_t offset = units_[base] & ~kIsValue;
  if (offset >= replacements_.size() || utf8::is_continuation(replacements_[offset])) reject_character_map();
  return replacements_.c_str() + offset;
}

}  // namespace tokenloom
