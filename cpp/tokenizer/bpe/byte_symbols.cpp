#include "tokenizer/bpe/byte_symbols.hpp"

#include <algorithm>

#include "base/interruption.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

constexpr char32_t kCodes = 0x10000;

bool is_ascii(char byte) { return static_cast<uint8_t>(byte) < 0x80; }

uint64_t byte_bit(char continuation) { return uint64_t{1} << (continuation & 63); }

// The codes of the wide characters that `bytes` can be the start of, or that it starts with.
std::pair<char32_t, char32_t> first_codes(std::string_view bytes) {
  if (utf8::char_size(bytes[0]) == 4) return {Chunk::kAstral, Chunk::kAstral + 1};
  const auto code = [bytes](char filler) {
    char whole[4] = {filler, filler, filler, filler};
    bytes.copy(whole, sizeof whole);
    return utf8::decode(whole).code_point;
  };
  return {code('\x80'), code('\xBF') + 1};
}

}  // namespace

ByteSymbols::ByteSymbols(const ByteVocabulary& vocabulary, const MergeTable& table, CutFilter& cuts)
    : byte_ids_(vocabulary.byte_ids),
      ascii_(std::span(byte_ids_).first<AsciiSymbols::kChars>(), table),
      chars_(kCodes) {
  find_whole_chars(vocabulary, table);
  for (const Merge& merge : vocabulary.merges) {
    const std::string_view left = vocabulary.texts[merge.left];
    const std::string_view right = vocabulary.texts[merge.right];
    if (left.empty() || right.empty() || utf8::is_continuation(right[0])) continue;
    if (is_ascii(left.back()) && is_ascii(right[0])) {
      ascii_.record_crossing(left.back(), right[0], merge.rank);
    } else {
      record_crossing(left, right, merge.rank, cuts);
    }
  }

  // The reference drops a byte that has no token, so that its neighbours meet.
  bool lacks_part_of_basic_char = false;
  for (size_t byte = 0; byte <= 0xF4; ++byte) {
    if (byte_ids_[byte] != MergeTable::kNoToken || byte == 0xC0 || byte == 0xC1) continue;
    lacks_bytes_ = true;
    lacks_part_of_basic_char |= byte >= 0x80 && byte < 0xF0;
  }
  for (char32_t code = 0; lacks_part_of_basic_char && code < kCodes; ++code) {
    cuts.forbid_before(CutFilter::code_of(code));
  }
}

// Until a character is whole, one of its own merges is always on offer, so nothing of a higher rank happens.
// If all merges that use it have such ranks, it may as well be whole from the start.
void ByteSymbols::find_whole_chars(const ByteVocabulary& vocabulary, const MergeTable& table) {
  std::vector<uint32_t> first_use(vocabulary.texts.size(), UINT32_MAX);
  for (const Merge& merge : vocabulary.merges) {
    for (const TokenId id : {merge.left, merge.right}) first_use[id] = std::min(first_use[id], merge.rank);
  }
  for (const std::string_view text : vocabulary.texts) {
    if (text.size() < 2 || text.size() > 3 || utf8::valid_char_size(text) != text.size()) continue;
    const auto id = [&](size_t at) { return byte_ids_[static_cast<uint8_t>(text[at])]; };
    if (id(0) == MergeTable::kNoToken || id(1) == MergeTable::kNoToken ||
        id(text.size() - 1) == MergeTable::kNoToken)
      continue;
    const Merge* first = table.find(id(0), id(1));
    const Merge* last = first;
    if (text.size() == 3) {
      const Merge* back = table.find(id(1), id(2));
      if (back != nullptr && (first == nullptr || back->rank < first->rank)) {
        first = back;
        last = table.find(id(0), back->merged);
      } else if (first != nullptr) {
        last = table.find(first->merged, id(2));
      }
    }
    if (last == nullptr) continue;
    WideChar& wide = chars_[utf8::decode(text.data()).code_point];
    wide.ready_rank = std::max(first->rank, last->rank);
    if (first_use[last->merged] > wide.ready_rank) wide.id = last->merged;
  }
}

// A merge of `left`, which ends a character, with `right`, which starts one.
void ByteSymbols::record_crossing(std::string_view left, std::string_view right, uint32_t rank,
                                  CutFilter& cuts) {
  size_t last_size = 1;
  while (last_size <= left.size() && utf8::is_continuation(left[left.size() - last_size])) ++last_size;
  const bool left_is_part = last_size > left.size();
  const bool right_is_part = right.size() < utf8::char_size(right[0]);
  const std::string_view last = left_is_part ? left : left.substr(left.size() - last_size);
  if (!left_is_part && utf8::valid_char_size(last) != last.size()) return;
  if (is_ascii(right[0])) {
    if (left_is_part) breaks_before_ascii_ |= byte_bit(left.back());
    return;
  }

  const auto [first_code, end_code] = first_codes(right);
  for (char32_t code = first_code; code < end_code; ++code) {
    WideChar& wide = chars_[code];
    const bool breaks_right = right_is_part && rank <= wide.ready_rank;
    if (is_ascii(left.back())) {
      if (breaks_right && left.back() == ' ') wide.breaks_after_space = 1;
      if (breaks_right && left.back() != ' ') wide.breaks_after_ascii = 1;
      continue;
    }
    if (left_is_part || breaks_right) wide.breaks_after |= byte_bit(left.back());
    if (left_is_part) {
      cuts.forbid_before(CutFilter::code_of(code), byte_bit(left.back()));
    } else {
      cuts.forbid_between(CutFilter::code_of(utf8::decode(last.data()).code_point), CutFilter::code_of(code));
    }
  }
}

TokenId* ByteSymbols::append_bytes(std::string_view bytes, TokenId* out) const {
  for (const char byte : bytes) {
    *out = byte_ids_[static_cast<uint8_t>(byte)];
    out += *out != MergeTable::kNoToken ? 1 : 0;
  }
  return out;
}

void ByteSymbols::append(std::string_view word, Buffer<TokenId>& symbols) const {
  TokenId* out = symbols.spare(word.size());
  if (const TokenId* end = ascii_.write(word, out)) return symbols.resize(end - symbols.data());
  const auto is_lacking = [this](char byte) {
    return byte_ids_[static_cast<uint8_t>(byte)] == MergeTable::kNoToken;
  };
  if (lacks_bytes_ && std::any_of(word.begin(), word.end(), is_lacking)) {
    symbols.resize(append_bytes(word, out) - symbols.data());
    return;
  }
  const char* const end = word.data() + word.size();
  InterruptionTicker ticker;
  for (const char* at = word.data(); at < end;) {
    if (is_ascii(*at)) {
      *out++ = byte_ids_[static_cast<uint8_t>(*at++)];
      continue;
    }
    const auto [code_point, size] = utf8::decode(at);
    const WideChar& wide = chars_[CutFilter::code_of(code_point)];
    const char* const next = at + size;
    bool is_whole = wide.id != MergeTable::kNoToken;
    if (at != word.data()) {
      is_whole &= at[-1] == ' '      ? wide.breaks_after_space == 0
                  : is_ascii(at[-1]) ? wide.breaks_after_ascii == 0
                                     : (wide.breaks_after & byte_bit(at[-1])) == 0;
    }
    if (next != end) {
      const uint64_t breaks = is_ascii(*next)
                                  ? breaks_before_ascii_
                                  : chars_[CutFilter::code_of(utf8::decode(next).code_point)].breaks_after;
      is_whole &= (breaks & byte_bit(next[-1])) == 0;
    }
    if (is_whole) {
      *out++ = wide.id;
    } else {
      out = append_bytes({at, next}, out);
    }
    at = next;
    ticker.tick();
  }
  symbols.resize(out - symbols.data());
}

}  // namespace tokenloom
