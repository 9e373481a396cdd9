#include "json/json_scanner.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <bitset>
#include <string>

#include "simd/byte_lanes.hpp"
#include "tokenloom/error.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

using namespace byte_lanes;

constexpr int kStride = 2 * kCount;
constexpr int kUnitEscape = 6;  // \uXXXX

// The value of a digit in each of the four places. Any other byte sets a bit that no four digits can.
constexpr auto kHexDigits = [] {
  std::array<std::array<uint32_t, 256>, 4> tables{};
  for (int shift = 12; auto& table : tables) {
    table.fill(0x10000);
    for (uint32_t i = 0; i < 10; ++i) table['0' + i] = i << shift;
    for (uint32_t i = 0; i < 6; ++i) table['a' + i] = table['A' + i] = (10 + i) << shift;
    shift -= 4;
  }
  return tables;
}();

// What a backslash and one more byte stand for, or 0.
constexpr auto kShortEscapes = [] {
  std::array<char, 256> table{};
  const std::string_view names = "\"\\/bfnrt", meanings = "\"\\/\b\f\n\r\t";
  for (size_t i = 0; i < names.size(); ++i) table[names[i]] = meanings[i];
  return table;
}();

inline uint8_t byte_at(const char* at) { return static_cast<uint8_t>(*at); }
inline bool is_special(char byte) { return byte == '"' || byte == '\\' || static_cast<uint8_t>(byte) < 0x20; }
inline bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

inline uint32_t special_bits(Lanes low, Lanes high) {
  const auto bits = [](Lanes lanes) {
    return top_bits(equal(lanes, '"') | equal(lanes, '\\') | at_most(lanes, 0x1f));
  };
  return bits(low) | bits(high) << kCount;
}

// The UTF-16 unit of the \uXXXX at `at`; above 0xffff if there is none.
inline uint32_t escaped_unit(const char* at, const char* end) {
  if (end - at < kUnitEscape || std::memcmp(at, "\\u", 2) != 0) return 0x10000;
  return kHexDigits[0][byte_at(at + 2)] | kHexDigits[1][byte_at(at + 3)] | kHexDigits[2][byte_at(at + 4)] |
         kHexDigits[3][byte_at(at + 5)];
}

// May write a byte too many.
inline char* put_utf8(uint32_t code, char* out) {
  if (code - 0x800 >= 0x10000 - 0x800 || std::endian::native != std::endian::little)
    return utf8::encode(code, out);
  const uint32_t bytes = 0x8080e0 | code >> 12 | (code << 2 & 0x3f00) | (code << 16 & 0x3f0000);
  std::memcpy(out, &bytes, sizeof bytes);
  return out + 3;
}

// As find_json_special, copying what it passes. Writes up to kStride bytes too many.
inline const char* copy_plain(const char* at, const char* end, char*& out) {
  for (; end - at >= kStride; at += kStride, out += kStride) {
    const Lanes low = load(at), high = load(at + kCount);
    store(out, low);
    store(out + kCount, high);
    if (const uint32_t bits = special_bits(low, high)) {
      out += __builtin_ctz(bits);
      return at + __builtin_ctz(bits);
    }
  }
  while (at != end && !is_special(*at)) *out++ = *at++;
  return at;
}

}  // namespace

const char* find_json_special(const char* at, const char* end) {
  for (; end - at >= kStride; at += kStride) {
    if (const uint32_t bits = special_bits(load(at), load(at + kCount))) return at + __builtin_ctz(bits);
  }
  while (at != end && !is_special(*at)) ++at;
  return at;
}

bool JsonScanner::enter(int depth) {
  if (depth >= kMaxJsonDepth) fail("the nesting is deeper than the limit of 1,000 levels");
  const char closer = *at_++ == '{' ? '}' : ']';
  if (peek() != closer) return true;
  ++at_;
  return false;
}

// Takes one short escape, or a whole run of \uXXXX: ASCII-only writers spell all of CJK that way.
inline const char* JsonScanner::unescape(const char* at, char*& out) {
  if (end_ - at < 2 || *at != '\\') fail_in_string(at);
  if (const char meaning = kShortEscapes[byte_at(at + 1)]) {
    *out++ = meaning;
    return at + 2;
  }
  const char* const end = end_;
  uint32_t code = escaped_unit(at, end);
  if (code > 0xffff) fail_in_string(at);
  do {
    at += kUnitEscape;
    if (code >> 11 == 0xd800 >> 11) [[unlikely]] {
      const uint32_t low = escaped_unit(at, end);
      if (code < 0xdc00 && low >> 10 == 0xdc00 >> 10) {
        code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
        at += kUnitEscape;
      } else {
        code = 0xfffd;
        ++lone_surrogates_;
      }
    }
    out = put_utf8(code, out);
    code = escaped_unit(at, end);
  } while (code <= 0xffff);
  return at;
}

std::string_view JsonScanner::read_string(Buffer<char>& scratch) {
  const char* const first = at_ + 1;
  const char* const end = end_;
  const char* at = find_json_special(first, end);
  if (at != end && *at == '"') {
    at_ = at + 1;
    return {first, static_cast<size_t>(at - first)};
  }
  char* const text = scratch.spare(static_cast<size_t>(end - first) + kStride);
  char* out = std::copy(first, at, text);
  do {
    at = copy_plain(unescape(at, out), end, out);
  } while (at == end || *at != '"');
  at_ = at + 1;
  const auto size = static_cast<size_t>(out - text);
  scratch.resize(scratch.size() + size);
  return {text, size};
}

void JsonScanner::skip_string() {
  const char* at = at_ + 1;
  while ((at = find_json_special(at, end_)) == end_ || *at != '"') {
    if (end_ - at < 2 || *at != '\\') fail_in_string(at);
    if (kShortEscapes[byte_at(at + 1)] != 0) {
      at += 2;
      continue;
    }
    if (escaped_unit(at, end_) > 0xffff) fail_in_string(at);
    while (escaped_unit(at, end_) <= 0xffff) at += kUnitEscape;
  }
  at_ = at + 1;
}

void JsonScanner::expect_key() {
  if (peek() != '"') fail("expected a name in double quotes");
}

void JsonScanner::skip_colon() {
  if (peek() != ':') fail("expected ':'");
  ++at_;
}

std::string_view JsonScanner::read_key(Buffer<char>& scratch) {
  expect_key();
  const std::string_view key = read_string(scratch);
  skip_colon();
  return key;
}

void JsonScanner::skip_key() {
  expect_key();
  skip_string();
  skip_colon();
}

void JsonScanner::skip_digits() {
  if (at_ == end_ || !is_digit(*at_)) fail("expected a digit");
  while (at_ != end_ && is_digit(*at_)) ++at_;
}

std::string_view JsonScanner::read_scalar() {
  const char first = peek();
  const std::string_view rest(at_, static_cast<size_t>(end_ - at_));
  if (!is_digit(first)) {
    for (const std::string_view word : {"null", "true", "false", "NaN", "Infinity", "-Infinity"}) {
      if (first != word[0] || !rest.starts_with(word)) continue;
      at_ += word.size();
      return rest.substr(0, word.size());
    }
    if (first != '-') fail("expected a value");
  }
  const auto take = [this](char one, char other) {
    const bool found = at_ != end_ && (*at_ == one || *at_ == other);
    at_ += found;
    return found;
  };
  take('-', '-');
  if (!take('0', '0')) skip_digits();
  if (take('.', '.')) skip_digits();
  if (take('e', 'E')) {
    take('+', '-');
    skip_digits();
  }
  return rest.substr(0, static_cast<size_t>(at_ - rest.data()));
}

void JsonScanner::skip_value(int depth) {
  std::bitset<kMaxJsonDepth> in_object;
  int open = 0;
  while (true) {
    const char first = peek();
    if (first == '{' || first == '[') {
      if (enter(depth + open)) {
        in_object[open++] = first == '{';
        if (first == '{') skip_key();
        continue;
      }
    } else if (first == '"') {
      skip_string();
    } else {
      read_scalar();
    }
    while (open > 0 && !next(in_object[open - 1] ? '}' : ']')) --open;
    if (open == 0) return;
    if (in_object[open - 1]) skip_key();
  }
}

void JsonScanner::expect_end() {
  peek();
  if (at_ == end_) return;
  fail(scope_ == Scope::kRecord ? "more follows the value; write one record on each line"
                                : "more follows the value");
}

void JsonScanner::fail_in_string(const char* at) {
  at_ = at;
  if (at == end_) fail("expected a closing '\"'");
  if (*at == '\\') fail("a backslash starts no valid escape; write a backslash as \\\\");
  fail("a string holds a raw control character; escape it, as in \\n or \\t");
}

void JsonScanner::fail(std::string_view cause) const {
  const std::string_view before(begin_, static_cast<size_t>(at_ - begin_));
  const auto line = std::ranges::count(before, '\n') + 1;
  const auto starts_character = [](char byte) { return !utf8::is_continuation(byte); };
  const auto column = std::ranges::count_if(before.substr(before.rfind('\n') + 1), starts_character) + 1;
  std::string place = "column " + std::to_string(column);
  if (scope_ == Scope::kDocument || line > 1) place = "line " + std::to_string(line) + ", " + place;
  if (scope_ == Scope::kRecord && line > 1) place += " of the record";
  throw DataError("invalid JSON at " + place + ": " + std::string(cause) +
                  (at_ == end_ ? ", but it ends there" : ""));
}

}  // namespace tokenloom
