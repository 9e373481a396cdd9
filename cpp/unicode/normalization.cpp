#include "unicode/normalization.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <utility>

#include "base/interruption.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom::unicode {
namespace {

// These are the newest mappings. A PropertyTable says which of them its version has.
// Each entry is a code point, and then what it becomes.
constexpr const char32_t* kCanonical[] = {
#include "unicode/canonical_table.inc"
};
// Only where it differs from the canonical decomposition.
constexpr const char32_t* kCompatibility[] = {
#include "unicode/compatibility_table.inc"
};
constexpr const char32_t* kLowercase[] = {
#include "unicode/lowercase_table.inc"
};

struct Composition {
  char32_t first, second, composed;
};
constexpr Composition kCompositions[] = {
#include "unicode/composition_table.inc"
};

// Hangul syllables are numbered by their leading consonant, vowel and optional tail.
constexpr char32_t kFirstSyllable = 0xAC00, kFirstLead = 0x1100, kFirstVowel = 0x1161, kNoTail = 0x11A7;
constexpr char32_t kLeads = 19, kVowels = 21, kTails = 28, kSyllables = kLeads * kVowels * kTails;

std::u32string_view look_up(std::span<const char32_t* const> table, char32_t code_point) {
  const auto entry =
      std::ranges::lower_bound(table, code_point, {}, [](const char32_t* text) { return *text; });
  return entry != table.end() && **entry == code_point ? *entry + 1 : U"";
}

// Working characters carry their combining class in the top byte.
constexpr char32_t class_of(char32_t tagged) { return tagged >> 24; }
constexpr char32_t code_point_of(char32_t tagged) { return tagged & 0xFFFFFF; }

void decompose(std::string_view text, bool is_compatibility, const PropertyTable& table,
               std::u32string& chars) {
  const auto push = [&](char32_t part) {
    chars.push_back(part | char32_t{table[part].combining_class} << 24);
  };
  InterruptionTicker ticker;
  for (size_t at = 0; at < text.size(); ticker.tick()) {
    const auto [code_point, size] = utf8::decode(&text[at]);
    at += size;
    if (!table[code_point].has(is_compatibility ? kChangesInNfkd : kChangesInNfd)) {
      push(code_point);
    } else if (const char32_t syllable = code_point - kFirstSyllable; syllable < kSyllables) {
      push(kFirstLead + syllable / kTails / kVowels);
      push(kFirstVowel + syllable / kTails % kVowels);
      if (syllable % kTails != 0) push(kNoTail + syllable % kTails);
    } else {
      const std::u32string_view parts = is_compatibility ? look_up(kCompatibility, code_point) : U"";
      std::ranges::for_each(parts.empty() ? look_up(kCanonical, code_point) : parts, push);
    }
  }
}

// A counting sort, since a run of marks can be as long as the text.
void sort_marks(std::span<char32_t> marks) {
  if (std::ranges::is_sorted(marks, {}, class_of)) return;
  std::array<size_t, 256> places{};
  InterruptionTicker ticker;
  for (const char32_t mark : marks) {
    ticker.tick();
    ++places[class_of(mark)];
  }
  std::exclusive_scan(places.begin(), places.end(), places.begin(), size_t{0});
  for (const char32_t mark : std::u32string(marks.begin(), marks.end()))
    marks[places[class_of(mark)]++] = mark;
}

// 0 if the two do not compose.
char32_t compose_pair(char32_t first, char32_t second) {
  if (first - kFirstLead < kLeads && second - kFirstVowel < kVowels) {
    return kFirstSyllable + ((first - kFirstLead) * kVowels + second - kFirstVowel) * kTails;
  }
  if (first - kFirstSyllable < kSyllables) {
    const bool takes_tail = (first - kFirstSyllable) % kTails == 0 && second - kNoTail - 1 < kTails - 1;
    return takes_tail ? first + second - kNoTail : 0;
  }
  const auto key = [](const Composition& entry) { return std::pair(entry.first, entry.second); };
  const auto* entry = std::ranges::lower_bound(kCompositions, std::pair(first, second), {}, key);
  return entry != std::end(kCompositions) && key(*entry) == std::pair(first, second) ? entry->composed : 0;
}

void compose(const PropertyTable& table, std::u32string& chars) {
  size_t kept = 0;
  char32_t* starter = nullptr;
  for (InterruptionTicker ticker; const char32_t next : chars) {
    ticker.tick();
    if (starter != nullptr && table[code_point_of(next)].has(kComposesBack)) {
      const bool is_blocked = starter != &chars[kept - 1] && class_of(chars[kept - 1]) >= class_of(next);
      const char32_t composed = is_blocked ? 0 : compose_pair(*starter, code_point_of(next));
      if (table[composed].has(kChangesInNfd)) {
        *starter = composed;
        continue;
      }
    }
    if (class_of(next) == 0) starter = &chars[kept];
    chars[kept++] = next;
  }
  chars.resize(kept);
}

}  // namespace

void append_normalized(std::string_view text, Form form, const PropertyTable& table, std::string& out) {
  std::u32string chars;
  decompose(text, form == Form::kNfkc || form == Form::kNfkd, table, chars);
  const auto is_mark = [](char32_t tagged) { return class_of(tagged) != 0; };
  for (auto at = chars.begin(); (at = std::find_if(at, chars.end(), is_mark)) != chars.end();) {
    const auto end = std::find_if_not(at, chars.end(), is_mark);
    sort_marks({std::exchange(at, end), end});
  }
  if (form == Form::kNfc || form == Form::kNfkc) compose(table, chars);
  for (InterruptionTicker ticker; const char32_t tagged : chars) {
    ticker.tick();
    utf8::append(code_point_of(tagged), out);
  }
}

std::u32string_view lowercase_of(char32_t code_point) { return look_up(kLowercase, code_point); }

}  // namespace tokenloom::unicode
