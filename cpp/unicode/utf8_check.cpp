#include "unicode/utf8_check.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <string>

#include "simd/byte_lanes.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

using namespace byte_lanes;

constexpr size_t kBehind = 3;  // A byte is judged by the three before it.
constexpr size_t kStride = 4 * kCount;

// Marks each byte that cannot follow the bytes before it (the Unicode standard's table 3-7).
Lanes faults(const char* at) {
  const Lanes bytes = load(at);
  const Lanes before = load(at - 1);
  const Lanes must_continue =
      at_least(before, 0xc0) | at_least(load(at - 2), 0xe0) | at_least(load(at - 3), 0xf0);
  const Lanes continues = bytes < static_cast<int8_t>(0xc0);
  const Lanes below_a0 = bytes < static_cast<int8_t>(0xa0);
  const Lanes below_90 = bytes < static_cast<int8_t>(0x90);
  const Lanes overlong =
      equal(bytes | 1, 0xc1) | (equal(before, 0xe0) & below_a0) | (equal(before, 0xf0) & below_90);
  const Lanes surrogate = equal(before, 0xed) & ~below_a0;
  const Lanes too_large = at_least(bytes, 0xf5) | (equal(before, 0xf4) & ~below_90);
  return (must_continue ^ continues) | overlong | surrogate | too_large;
}

// The offset of the first fault in the stride at `at`, or kStride.
inline size_t first_fault(const char* at) {
  Lanes all = load(at - kBehind);
  for (size_t i = 0; i < kStride; i += kCount) all |= load(at + i);
  if (top_bits(all) == 0) return kStride;
  for (size_t i = 0; i < kStride; i += kCount) {
    if (const uint32_t bits = top_bits(faults(at + i))) return i + __builtin_ctz(bits);
  }
  return kStride;
}

// The same at either end of the text, where zeros stand in for what lies outside.
size_t first_fault_padded(std::string_view bytes, size_t at) {
  std::array<char, kBehind + kStride> padded{};
  const size_t behind = std::min(at, kBehind);
  bytes.substr(at - behind).copy(padded.data() + kBehind - behind, behind + kStride);
  return first_fault(padded.data() + kBehind);
}

[[noreturn]] void fail(std::string_view bytes, size_t fault) {
  // The fault may be that a character was cut short: name the byte that began it.
  for (size_t back = 1; back <= std::min(fault, kBehind); ++back) {
    const auto lead = static_cast<uint8_t>(bytes[fault - back]);
    if (static_cast<size_t>(std::countl_one(lead)) > back) {
      fault -= back;
      break;
    }
  }
  const auto byte = static_cast<uint8_t>(bytes[fault]);
  const char* digits = "0123456789abcdef";
  throw DataError(std::string("invalid UTF-8 (0x") + digits[byte >> 4] + digits[byte & 15] + " at byte " +
                  std::to_string(fault + 1) + "); save the file with the UTF-8 encoding");
}

}  // namespace

void check_utf8(std::string_view bytes) {
  for (size_t at = 0; at <= bytes.size(); at += kStride) {
    const bool inside = at > 0 && at + kStride <= bytes.size();
    const size_t fault = inside ? first_fault(bytes.data() + at) : first_fault_padded(bytes, at);
    if (fault != kStride) fail(bytes, at + fault);
  }
}

}  // namespace tokenloom
