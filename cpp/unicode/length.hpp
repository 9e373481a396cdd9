#pragma once

#include <cstddef>
#include <string_view>

namespace tokenloom::utf8 {

// Of valid UTF-8.
size_t count_characters(std::string_view text);

}  // namespace tokenloom::utf8
