#include <algorithm>
#include <string>

#include "formats/framer.hpp"
#include "json/json_scanner.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

constexpr std::string_view kSpace = " \t\r\n";

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

struct FirstValue {
  std::string_view passed;  // As far as it is valid.
  bool is_complete = false;
};

FirstValue first_value(std::string_view text) {
  JsonScanner scanner(text, JsonScanner::Scope::kRecord);
  FirstValue value{{}, true};
  try {
    scanner.skip_value(0);
  } catch (const DataError&) {
    value.is_complete = false;
  }
  value.passed = {text.data(), scanner.position()};
  return value;
}

// Names say little (a .json file often holds JSON Lines), and the first record may be the broken one.
bool holds_lines(std::string_view text) {
  if (!text.starts_with('[') && !text.starts_with('{')) return true;
  const bool is_array = text[0] == '[';
  const size_t feed = text.find('\n');
  if (feed == std::string_view::npos) return !is_array;
  if (trimmed(text.substr(0, feed)).size() == 1 && is_array) return false;
  const FirstValue first = first_value(text);
  if (first.is_complete) return first.passed.size() <= feed;
  if (is_array && first.passed.size() > feed) return false;
  const std::string_view rest = trimmed(text.substr(feed));
  const std::string_view second_line = trimmed(rest.substr(0, rest.find('\n')));
  const FirstValue second = first_value(second_line);
  if (rest.starts_with('{') && second.is_complete && second.passed.size() == second_line.size()) return true;
  return !is_array && first.passed.size() <= feed;
}

// Follows only quotes and brackets. Whoever parses a record finds its other faults.
class ValueFramer : public Framer {
 public:
  ValueFramer(bool in_array, bool resumed)
      : state_(!in_array ? State::kBetweenValues
               : resumed ? State::kAfterItem
                         : State::kBeforeArray) {}

  Frame next(std::string_view text, bool is_last) override {
    if (const size_t space = std::min(text.find_first_not_of(kSpace), text.size()); space > 0) {
      return {space, static_cast<uint64_t>(std::ranges::count(text.substr(0, space), '\n'))};
    }
    switch (state_) {
      case State::kBeforeArray:
        return pass_mark(State::kBeforeFirstItem);
      case State::kAfterItem:
        if (text[0] != ',' && text[0] != ']')
          throw DataError("invalid JSON: expected ',' or ']' after a record");
        return pass_mark(text[0] == ',' ? State::kBeforeItem : State::kAfterArray);
      case State::kAfterArray:
        throw DataError("invalid JSON: more follows the array of records; keep one array in each file");
      case State::kBeforeFirstItem:
        if (text[0] == ']') return pass_mark(State::kAfterArray);
        [[fallthrough]];
      default:
        return value(text, is_last);
    }
  }

  void finish() const override {
    if (state_ == State::kBetweenValues || state_ == State::kAfterArray) return;
    throw DataError("the JSON array has no closing ']', so the file is truncated; copy or download it again");
  }

 private:
  enum class State { kBetweenValues, kBeforeArray, kBeforeFirstItem, kBeforeItem, kAfterItem, kAfterArray };

  Frame pass_mark(State next) {
    state_ = next;
    return {1, 0};
  }

  // Past the closing quote, or null.
  static const char* string_end(const char* at, const char* end) {
    while ((at = find_json_special(at, end)) != end) {
      if (*at == '"') return at + 1;
      if (*at == '\n')
        throw DataError(
            "invalid JSON: a string in this record is not closed on its line; write a line break as \\n");
      at = std::min(at + (*at == '\\' ? 1 : 0), end - 1) + 1;
    }
    return nullptr;
  }

  // Past the string, array or object at `at`, or null.
  static const char* closed_value_end(const char* at, const char* end, uint64_t& lines) {
    for (size_t depth = 0; at != nullptr && at != end;) {
      const char byte = *at++;
      if (byte == '"') at = string_end(at, end);
      depth +=
          static_cast<size_t>(byte == '{' || byte == '[') - static_cast<size_t>(byte == '}' || byte == ']');
      lines += static_cast<uint64_t>(byte == '\n');
      if (depth == 0) return at;
    }
    return nullptr;
  }

  Frame value(std::string_view text, bool is_last) {
    Frame frame;
    if (text[0] == '{' || text[0] == '[' || text[0] == '"') {
      const char* end = closed_value_end(text.data(), text.data() + text.size(), frame.lines);
      if (end == nullptr && is_last) {
        throw DataError(
            "the file ends inside this JSON record, so it is truncated or lacks a quote or bracket");
      }
      if (end == nullptr) return {};
      frame.size = static_cast<size_t>(end - text.data());
    } else {
      frame.size = text.find_first_of(",]}\r\n");
      if (frame.size == 0)
        throw DataError(std::string("invalid JSON: expected a record, but found '") + text[0] + "'");
      if (frame.size == std::string_view::npos && !is_last) return {};
      frame.size = std::min(frame.size, text.size());
    }
    frame.record = text.substr(0, frame.size);
    if (state_ == State::kBetweenValues) return frame;
    state_ = State::kAfterItem;
    // An array of strings is an array of texts.
    if (text[0] == '"') frame.record = wrapped_.assign("{\"text\":").append(*frame.record).append("}");
    return frame;
  }

  State state_;
  std::string wrapped_;
};

}  // namespace

std::unique_ptr<Framer> frame_json(TextHead head, bool resumed) {
  const std::string_view text = trimmed(head.bytes);
  if (holds_lines(text)) return frame_lines(RawRecord::Kind::kJson);
  return std::make_unique<ValueFramer>(text[0] == '[', resumed);
}

}  // namespace tokenloom
