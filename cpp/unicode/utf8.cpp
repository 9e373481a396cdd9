#include "unicode/utf8.hpp"

#include <cstring>

namespace tokenloom::utf8 {

size_t valid_char_size(std::string_view bytes) {
  if (bytes.empty()) return 0;
  const auto lead = static_cast<uint8_t>(bytes[0]);
  if (lead < 0x80) return 1;
  const size_t size = char_size(bytes[0]);
  if (lead < 0xC2 || lead > 0xF4 || size > bytes.size()) return 0;
  for (size_t index = 1; index < size; ++index) {
    if (!is_continuation(bytes[index])) return 0;
  }
  const char32_t code_point = decode(bytes.data()).code_point;
  if (size == 3 && (code_point < 0x800 || (code_point >= 0xD800 && code_point < 0xE000))) return 0;
  if (size == 4 && (code_point < 0x10000 || code_point > 0x10FFFF)) return 0;
  return size;
}

size_t valid_prefix_size(std::string_view bytes) {
  size_t at = 0;
  while (at < bytes.size()) {
    uint64_t word = 0;
    if (bytes.size() - at >= sizeof word) {
      std::memcpy(&word, bytes.data() + at, sizeof word);
      if ((word & 0x8080808080808080) == 0) {
        at += sizeof word;
        continue;
      }
    }
    const size_t size = valid_char_size(bytes.substr(at));
    if (size == 0) break;
    at += size;
  }
  return at;
}

}  // namespace tokenloom::utf8
