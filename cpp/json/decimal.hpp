#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tokenloom {

// Each gives nothing unless all of `spelling` is such a number.
std::optional<int64_t> parse_integer(std::string_view spelling);
// In any locale. It takes NaN and Infinity too, and rounds what is out of range to zero or infinity.
std::optional<double> parse_double(std::string_view spelling);

}  // namespace tokenloom
