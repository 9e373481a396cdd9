#include "json/decimal.hpp"

#include <charconv>
#include <clocale>
#include <cstdlib>
#include <string>

#ifdef __APPLE__
#include <xlocale.h>
#endif

namespace tokenloom {

std::optional<int64_t> parse_integer(std::string_view spelling) {
  int64_t value = 0;
  const char* end = spelling.data() + spelling.size();
  const auto result = std::from_chars(spelling.data(), end, value);
  return result.ec == std::errc() && result.ptr == end ? std::optional(value) : std::nullopt;
}

std::optional<double> parse_double(std::string_view spelling) {
  double value = 0;
#ifdef __cpp_lib_to_chars
  const auto result = std::from_chars(spelling.data(), spelling.data() + spelling.size(), value);
  if (result.ptr != spelling.data() + spelling.size()) return std::nullopt;
  if (result.ec == std::errc()) return value;
#endif
  // Slower, but in every standard library, and it rounds what is out of range to zero or infinity.
  static const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
  const std::string copy(spelling);
  char* end = nullptr;
  value = strtod_l(copy.c_str(), &end, plain);
  return !copy.empty() && end == copy.c_str() + copy.size() ? std::optional(value) : std::nullopt;
}

}  // namespace tokenloom
