#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace tokenloom::utf8 {

struct Char {
  char32_t code_point;
  uint32_t size;  // In bytes.
};

constexpr bool is_continuation(char byte) { return (static_cast<uint8_t>(byte) & 0xC0) == 0x80; }

// The size of the character that starts with `lead`.
constexpr uint32_t char_size(char lead) {
  const auto byte = static_cast<uint8_t>(lead);
  return byte < 0xC0 ? 1 : byte < 0xE0 ? 2 : byte < 0xF0 ? 3 : 4;
}

// `at` must point to a whole, valid character.
constexpr Char decode(const char* at) {
  const auto bits = [at](int index, char32_t mask) { return static_cast<uint8_t>(at[index]) & mask; };
  const char32_t lead = bits(0, 0xFF);
  if (lead < 0x80) return {lead, 1};
  if (lead < 0xE0) return {bits(0, 0x1F) << 6 | bits(1, 0x3F), 2};
  if (lead < 0xF0) return {bits(0, 0x0F) << 12 | bits(1, 0x3F) << 6 | bits(2, 0x3F), 3};
  return {bits(0, 0x07) << 18 | bits(1, 0x3F) << 12 | bits(2, 0x3F) << 6 | bits(3, 0x3F), 4};
}

// The start of the character that ends just before `at`.
constexpr const char* previous(const char* at) {
  do --at;
  while (is_continuation(*at));
  return at;
}

// The offset `count` characters after offset `at`, or the end of the text.
constexpr size_t skip_characters(std::string_view text, size_t at, uint64_t count) {
  for (; at < text.size(); ++at) {
    if (!is_continuation(text[at]) && count-- == 0) break;
  }
  return at;
}

// Writes one to four bytes and returns their end.
constexpr char* encode(char32_t code_point, char* out) {
  const int trailing = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
  const char32_t lead_bits = trailing == 0 ? 0 : 0xFF80U >> trailing;
  *out++ = static_cast<char>(lead_bits | code_point >> (6 * trailing));
  for (int left = trailing - 1; left >= 0; --left) {
    *out++ = static_cast<char>(0x80 | (code_point >> (6 * left) & 0x3F));
  }
  return out;
}

inline void append(char32_t code_point, std::string& out) {
  char bytes[4];
  out.append(bytes, static_cast<size_t>(encode(code_point, bytes) - bytes));
}

// The size of the character at the start of any bytes, or 0 if it is cut short, overlong, a surrogate or
// beyond U+10FFFF.
size_t valid_char_size(std::string_view bytes);

// The size of the longest prefix that is valid UTF-8.
size_t valid_prefix_size(std::string_view bytes);

inline bool is_valid(std::string_view bytes) { return valid_prefix_size(bytes) == bytes.size(); }

}  // namespace tokenloom::utf8
