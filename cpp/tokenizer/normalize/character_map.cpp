#include "tokenizer/normalize/character_map.hpp"

#include <algorithm>
#include <cstring>
#include <set>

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
    if (is_ruled) flag_also(std::string(1, first));
  }
  find_stops();
}

// Calls `use(code_point, character)` for those of two or three bytes with which a rule may go on from `base`.
template <typename Use>
void CharacterMap::for_each_wide_character(uint32_t base, const Use& use) const {
  constexpr char32_t kLastBytes = 64;
  for (char32_t first = 0x80; first < stops_.size(); first += kLastBytes) {
    char bytes[4];
    const std::string_view character(bytes, utf8::encode(first, bytes));
    if (!may_go_on(base, character.substr(0, character.size() - 1))) continue;
    for (char32_t code_point = first; code_point < first + kLastBytes; ++code_point) {
      utf8::encode(code_point, bytes);
      if (may_go_on(base, character)) use(code_point, character);
    }
  }
}

void CharacterMap::find_stops() {
  std::set<uint32_t> after_first;
  for_each_wide_character(root_, [&](char32_t code_point, std::string_view character) {
    uint32_t base = root_;
    stops_[code_point] =
        std::ranges::any_of(character, [&](char byte) { return ends_rule(step(base, byte)); });
    if (stops_[code_point] == 0) after_first.insert(base);
  });
  // NFKC has some hundreds. A map with far more would take long to go through.
  if (after_first.size() > 4096) return stops_.assign(stops_.size(), 1);
  for (const uint32_t base : after_first) {
    for_each_wide_character(base, [&](char32_t code_point, std::string_view) { stops_[code_point] = 1; });
  }
}

const char* CharacterMap::skip_unruled(const char* at, const char* end) const {
  const uint8_t* const stops = stops_.data();
  const char* previous = at;  // Only the character after it shows that no rule starts there.
  while (at != end && static_cast<uint8_t>(*at) >= 0x80) {
    const auto [code_point, size] = utf8::decode(at);
    if (size == 4 || stops[code_point] != 0) break;
    previous = at;
    at += size;
  }
  return previous;
}

void CharacterMap::flag_also(std::string_view text) {
  if (const char32_t first = utf8::decode(text.data()).code_point; first < stops_.size()) stops_[first] = 1;
  const char byte = text[0];
  if (byte < ' ' || byte > '~') return;
  const auto value = static_cast<uint8_t>(byte);
  last_ruled_ = first_ruled_ == 0x7F ? value : std::max(last_ruled_, value);
  first_ruled_ = std::min(first_ruled_, value);
}

bool CharacterMap::may_go_on(uint32_t base, std::string_view bytes) const {
  for (const char byte : bytes) {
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
