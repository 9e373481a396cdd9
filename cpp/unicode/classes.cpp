#include "unicode/classes.hpp"

#include <algorithm>
#include <array>
#include <iterator>

namespace tokenloom {
namespace {

// The first code point of each run, shifted left by four bits, and its class.
constexpr uint32_t kRuns[] = {
#include "unicode/classes_table.inc"
};

constexpr char32_t kBasicPlane = 0x10000;

}  // namespace

const CharClass* basic_char_classes() {
  static const auto table = [] {
    std::array<CharClass, kBasicPlane> classes{};
    const uint32_t* run = kRuns;
    for (char32_t code_point = 0; code_point < kBasicPlane; ++code_point) {
      if (run[1] >> 4 == code_point) ++run;
      classes[code_point] = static_cast<CharClass>(*run & 15);
    }
    return classes;
  }();
  return table.data();
}

CharClass char_class(char32_t code_point) {
  if (code_point < kBasicPlane) return basic_char_classes()[code_point];
  return static_cast<CharClass>(
      std::upper_bound(std::begin(kRuns), std::end(kRuns), code_point << 4 | 15)[-1] & 15);
}

}  // namespace tokenloom
