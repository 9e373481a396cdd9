#pragma once

#include <span>
#include <string_view>

namespace tokenloom {

// Decodes one raw Snappy block. Returns whether it is sound and fills `out` exactly.
bool decompress_snappy(std::string_view block, std::span<char> out);

}  // namespace tokenloom
