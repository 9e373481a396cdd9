#include "tokenizer/normalize/unicode_steps.hpp"

#include <string>

#include "base/interruption.hpp"
#include "tokenizer/scan.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

using byte_lanes::at_least;
using byte_lanes::equal;
using byte_lanes::Lanes;
using unicode::CharInfo;
using unicode::Form;
using unicode::PropertyTable;

// Marks the start of every character outside ASCII and the main block of Han, which has no cases or marks.
constexpr auto kBeyondAsciiAndHan = [](Lanes bytes, Lanes) {
  return at_least(bytes, 0xC0) & ~within(bytes, 0xE5, 0xE9);
};

// Marks every character that NFC may change, but not Latin letters, quotes, dashes, kana or Han.
constexpr auto kMayChangeInNfc = [](Lanes bytes, Lanes next, Lanes third) {
  const Lanes low_row = equal(next, 0x80);
  const Lanes kana_mark = (low_row & at_least(third, 0xAA)) | (equal(next, 0x82) & within(third, 0x99, 0x9A));
  const Lanes safe = within(bytes, 0xE4, 0xE9) | (equal(bytes, 0xE3) & ~kana_mark) |
                     (equal(bytes, 0xE2) & low_row & at_least(third, 0x82)) |
                     (equal(bytes, 0xEF) & equal(next, 0xBC));
  return at_least(bytes, 0xCC) & ~safe;
};

// Calls `visit(at)` at each marked character and through the rest of its run of characters beyond ASCII. That
// returns where to go on.
template <typename Flags, typename Visit>
void visit_flagged(std::string_view text, const Flags& flags, const Visit& visit) {
  const char* const end = text.data() + text.size();
  InterruptionTicker ticker;
  for (const char* at = text.data(); (at = find_flagged(at, end, flags)) != end;) {
    do {
      ticker.tick();
      at = visit(at);
    } while (at != end && static_cast<uint8_t>(*at) >= 0x80);
  }
}

class UnicodeForm final : public Normalizer {
 public:
  UnicodeForm(Form form, const PropertyTable& table)
      : table_(table), form_(form), unstable_(unstable_in(form)) {}

  std::string_view normalize(std::string_view text, Buffer<char>& out) const override {
    const PropertyTable& table = table_;
    const char* const end = text.data() + text.size();
    Rewriter rewriter(text, out);
    std::string normalized;
    InterruptionTicker ticker;
    // Nothing reorders or composes across the start of a character that is stable and has no combining class.
    const auto visit = [&](const char* const first) {
      const char* at = first;
      bool may_change = false;
      for (uint8_t last_class = 0; at != end; ticker.tick()) {
        const auto [code_point, size] = utf8::decode(at);
        const CharInfo info = table[code_point];
        if (!info.has(unstable_) && info.combining_class == 0) break;
        may_change |= info.has(unstable_) || info.combining_class < last_class;
        last_class = info.combining_class;
        at += size;
      }
      if (may_change) {
        const std::string_view stretch(first == text.data() ? first : utf8::previous(first), at);
        normalized.clear();
        unicode::append_normalized(stretch, form_, table, normalized);
        if (normalized != stretch) rewriter.replace(stretch.data(), at, normalized);
      }
      return at == end ? at : at + utf8::char_size(*at);
    };
    if (form_ == Form::kNfc) {
      visit_flagged(text, kMayChangeInNfc, visit);
    } else {
      visit_flagged(text, kBeyondAsciiAndHan, visit);
    }
    return rewriter.finish();
  }

 private:
  static uint32_t unstable_in(Form form) {
    if (form == Form::kNfd) return unicode::kChangesInNfd;
    if (form == Form::kNfkd) return unicode::kChangesInNfkd;
    return unicode::kComposesBack | (form == Form::kNfc ? unicode::kChangesInNfc : unicode::kChangesInNfkc);
  }

  const PropertyTable& table_;
  Form form_;
  uint32_t unstable_;
};

void lower_ascii(std::string_view from, char* to) {
  for (const char byte : from)
    *to++ = static_cast<char>(byte + (static_cast<uint8_t>(byte - 'A') < 26 ? 32 : 0));
}

std::string_view lowercase(std::string_view text, const PropertyTable& table, Buffer<char>& out) {
  Rewriter rewriter(text, out);
  std::string lower;
  visit_flagged(text, kBeyondAsciiAndHan, [&](const char* at) {
    const auto [code_point, size] = utf8::decode(at);
    if (table[code_point].has(unicode::kHasLowercase)) {
      lower.clear();
      for (const char32_t part : unicode::lowercase_of(code_point)) utf8::append(part, lower);
      rewriter.replace(at, at + size, lower);
    }
    return at + size;
  });
  text = rewriter.finish();
  out.resize(text.size());
  lower_ascii(text, out.data());
  return {out.data(), out.size()};
}

}  // namespace

NormalizerPtr make_unicode_form(Form form, const PropertyTable& table) {
  return std::make_unique<UnicodeForm>(form, table);
}

NormalizerPtr make_lowercase(const PropertyTable& table) {
  return make_step(
      [&table](std::string_view text, Buffer<char>& out) { return lowercase(text, table, out); });
}

NormalizerPtr make_removal(unicode::Property property, const PropertyTable& table) {
  return make_step([property, &table](std::string_view text, Buffer<char>& out) {
    Rewriter rewriter(text, out);
    visit_flagged(text, kBeyondAsciiAndHan, [&](const char* at) {
      const auto [code_point, size] = utf8::decode(at);
      if (table[code_point].has(property)) rewriter.replace(at, at + size, "");
      return at + size;
    });
    return rewriter.finish();
  });
}

NormalizerPtr make_bert_cleaning(bool clean, bool pad_ideographs, const PropertyTable& table) {
  return make_step([=, &table](std::string_view text, Buffer<char>& out) {
    Rewriter rewriter(text, out);
    const auto unprintable = [](Lanes bytes, Lanes) { return ~within(bytes, ' ', '~'); };
    visit_flagged(text, unprintable, [&](const char* at) {
      const auto [code_point, size] = utf8::decode(at);
      const CharInfo info = table[code_point];
      if (clean && info.has(unicode::kBertRemoved | unicode::kSpace)) {
        rewriter.replace(at, at + size, info.has(unicode::kBertRemoved) ? "" : " ");
      } else if (pad_ideographs && info.has(unicode::kBertIdeograph)) {
        char padded[6] = {' '};
        *utf8::encode(code_point, padded + 1) = ' ';
        rewriter.replace(at, at + size, {padded, size + 2});
      }
      return at + size;
    });
    return rewriter.finish();
  });
}

}  // namespace tokenloom
