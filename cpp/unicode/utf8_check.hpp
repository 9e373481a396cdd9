#pragma once

#include <string_view>

namespace tokenloom {

// Throws DataError, naming the first bad byte, unless `bytes` is well-formed UTF-8.
void check_utf8(std::string_view bytes);

}  // namespace tokenloom
