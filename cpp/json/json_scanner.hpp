#pragma once

#include <cstdint>
#include <string_view>

#include "tokenloom/buffer.hpp"

namespace tokenloom {

constexpr int kMaxJsonDepth = 1000;

// Walks JSON as Python's json module accepts it (so with NaN and Infinity), and throws DataError at the
// first fault. It never reads outside the text. UTF-8 is for the caller to check.
class JsonScanner {
 public:
  // Errors in a record name no first line, since the record's own line in its file is the useful one.
  enum class Scope { kDocument, kRecord };

  JsonScanner(std::string_view text, Scope scope)
      : begin_(text.data()), at_(begin_), end_(begin_ + text.size()), scope_(scope) {}

  static bool is_space(char byte) { return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t'; }

  // Skips white space and returns the next byte, or 0 at the end.
  char peek() {
    while (at_ != end_ && is_space(*at_)) ++at_;
    return at_ == end_ ? '\0' : *at_;
  }
  const char* position() const { return at_; }

  // At a '{' or '[' that lies inside `depth` others. Returns false, past the end of it, if it is empty.
  bool enter(int depth);
  // After a member or item. Returns true past a comma, and false past `closer`.
  bool next(char closer) {
    const char byte = peek();
    if (byte != ',' && byte != closer) fail(closer == '}' ? "expected ',' or '}'" : "expected ',' or ']'");
    ++at_;
    return byte == ',';
  }

  // At a '"'. The result lies in the text if it has no escapes, and is appended to `scratch` otherwise,
  // which does not move if it has room for the rest of the text and 32 bytes.
  std::string_view read_string(Buffer<char>& scratch);
  // The same for a member's name, and goes past the colon.
  std::string_view read_key(Buffer<char>& scratch);
  // A number, true, false, null, NaN or an Infinity. Returns its spelling.
  std::string_view read_scalar();
  void skip_value(int depth);
  void expect_end();

  // How many escaped lone surrogates read_string() has turned into U+FFFD.
  uint32_t lone_surrogates() const { return lone_surrogates_; }

 private:
  [[noreturn]] void fail(std::string_view cause) const;
  [[noreturn]] void fail_in_string(const char* at);
  void skip_string();
  void skip_key();
  void skip_colon();
  void expect_key();
  void skip_digits();
  const char* unescape(const char* at, char*& out);

  const char* begin_;
  const char* at_;
  const char* end_;
  Scope scope_;
  uint32_t lone_surrogates_ = 0;
};

// The first byte that JSON cannot hold plainly in a string ('"', '\\' or a control), or `end`.
const char* find_json_special(const char* at, const char* end);

}  // namespace tokenloom
