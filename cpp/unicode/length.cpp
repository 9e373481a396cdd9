#include "unicode/length.hpp"

#include <algorithm>

#include "unicode/utf8.hpp"

namespace tokenloom::utf8 {

size_t count_characters(std::string_view text) {
  constexpr size_t kBlock = 240;  // Its count fits a byte, so the compiler adds a whole vector at a time.
  size_t count = 0;
  for (; text.size() >= kBlock; text.remove_prefix(kBlock)) {
    uint8_t starts = 0;
    for (size_t i = 0; i < kBlock; ++i) starts += static_cast<int8_t>(text[i]) >= static_cast<int8_t>(0xC0);
    count += starts;
  }
  return count + text.size() - static_cast<size_t>(std::ranges::count_if(text, is_continuation));
}

}  // namespace tokenloom::utf8
