#pragma once

#include <cstdint>

namespace tokenloom {

using TokenId = uint32_t;

}  // namespace tokenloom
