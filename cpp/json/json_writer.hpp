#pragma once

#include <charconv>
#include <string>
#include <string_view>

// Appends JSON values to a string, in spellings that Python's json module reads back exactly.
namespace tokenloom {

// Bytes from 0x80 up are copied as they are.
void append_json_string(std::string_view text, std::string& out);

// The shortest spelling that reads back as this value and not as an integer.
void append_json_double(double value, std::string& out);

template <typename Integer>
void append_json_integer(Integer value, std::string& out) {
  char digits[24];
  out.append(digits, std::to_chars(digits, digits + sizeof digits, value).ptr);
}

}  // namespace tokenloom
