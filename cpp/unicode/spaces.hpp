#pragma once

#include <algorithm>
#include <string_view>

namespace tokenloom {

// Takes ASCII white space off both ends.
constexpr std::string_view without_spaces(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpaces)));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

}  // namespace tokenloom
