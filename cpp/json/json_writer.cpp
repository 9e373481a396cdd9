#include "json/json_writer.hpp"

#include <cmath>

#include "json/json_scanner.hpp"

namespace tokenloom {

void append_json_string(std::string_view text, std::string& out) {
  constexpr std::string_view kMeanings = "\"\\\b\f\n\r\t", kNames = "\"\\bfnrt", kDigits = "0123456789abcdef";
  out += '"';
  const char* const end = text.data() + text.size();
  for (const char* at = text.data();;) {
    const char* special = find_json_special(at, end);
    out.append(at, static_cast<size_t>(special - at));
    if (special == end) break;
    if (const size_t index = kMeanings.find(*special); index != std::string_view::npos) {
      out += {'\\', kNames[index]};
    } else {
      out += {'\\', 'u', '0', '0', kDigits[*special >> 4], kDigits[*special & 15]};
    }
    at = special + 1;
  }
  out += '"';
}

void append_json_double(double value, std::string& out) {
  if (!std::isfinite(value)) {
    out += std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
    return;
  }
  char digits[32];
  const std::string_view spelling(digits, std::to_chars(digits, digits + sizeof digits, value).ptr);
  out += spelling;
  if (spelling.find_first_of(".e") == std::string_view::npos) out += ".0";
}

}  // namespace tokenloom
