#pragma once

#include <cstddef>
#include <string_view>

#include "tokenizer/split/pattern.hpp"
#include "unicode/classes.hpp"

// The split patterns, one character at a time: the readable definition, and the splitter's way out of rare
// cases.
namespace tokenloom {

// The size in bytes of the first pretoken of `text`, which is valid UTF-8 and not empty.
size_t match_pretoken(const SplitPattern& pattern, std::string_view text);

// The size of the 's, 't, 're, 've, 'm, 'll or 'd that starts `text`, or 0.
size_t match_contraction(const SplitPattern& pattern, std::string_view text);

// The class of a character under `pattern`: never kNewerDigit.
CharClass char_class(const SplitPattern& pattern, char32_t code_point);

// The Han and kana that DeepSeek splits off before it applies its main pattern.
constexpr bool is_deepseek_cjk(char32_t code_point) {
  return (code_point - 0x4E00 <= 0x9FA5 - 0x4E00) | (code_point - 0x3040 <= 0x30FF - 0x3040);
}

}  // namespace tokenloom
