#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "unicode/properties.hpp"

namespace tokenloom::unicode {

enum class Form : uint8_t { kNfc, kNfd, kNfkc, kNfkd };

// Appends the form of valid UTF-8, as `tokenizers` gives it, in linear time. This is the whole algorithm
// with no shortcut, for the stretches of a text that need it.
void append_normalized(std::string_view text, Form form, const PropertyTable& table, std::string& out);

// For a character with the property kHasLowercase.
std::u32string_view lowercase_of(char32_t code_point);

}  // namespace tokenloom::unicode
