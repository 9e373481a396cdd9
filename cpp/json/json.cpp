#include "tokenloom/json.hpp"

#include "json/decimal.hpp"
#include "json/json_scanner.hpp"
#include "json/json_writer.hpp"
#include "tokenloom/error.hpp"
#include "unicode/utf8_check.hpp"

namespace tokenloom {
namespace {

Json parse_scalar(std::string_view spelling) {
  if (spelling[0] == 'n') return {};
  if (spelling[0] == 't' || spelling[0] == 'f') return spelling[0] == 't';
  if (const std::optional<int64_t> integer = parse_integer(spelling)) return *integer;
  return parse_double(spelling).value_or(0);  // The scanner has checked it.
}

class TreeBuilder {
 public:
  explicit TreeBuilder(JsonScanner& scanner) : scanner_(scanner) {}

  Json value(int depth) {
    switch (scanner_.peek()) {
      case '"':
        scratch_.clear();
        return std::string(scanner_.read_string(scratch_));
      case '[':
        return array(depth);
      case '{':
        return object(depth);
      default:
        return parse_scalar(scanner_.read_scalar());
    }
  }

 private:
  Json::Array array(int depth) {
    Json::Array items;
    for (bool more = scanner_.enter(depth); more; more = scanner_.next(']')) {
      // A vocabulary holds pairs by the hundred thousand.
      if (items.empty()) items.reserve(2);
      items.push_back(value(depth + 1));
    }
    return items;
  }

  Json::Object object(int depth) {
    Json::Object members;
    for (bool more = scanner_.enter(depth); more; more = scanner_.next('}')) {
      scratch_.clear();
      std::string key(scanner_.read_key(scratch_));
      members.emplace_back(std::move(key), value(depth + 1));
    }
    return members;
  }

  JsonScanner& scanner_;
  Buffer<char> scratch_;
};

void append_json(const Json& value, std::string& out) {
  if (value.is_array()) {
    out += '[';
    for (const Json& item : value.as_array()) {
      if (out.back() != '[') out += ',';
      append_json(item, out);
    }
    out += ']';
  } else if (value.is_object()) {
    out += '{';
    for (const auto& [key, member] : value.as_object()) {
      if (out.back() != '{') out += ',';
      append_json_string(key, out);
      out += ':';
      append_json(member, out);
    }
    out += '}';
  } else if (value.is_string()) {
    append_json_string(value.as_string(), out);
  } else if (value.is_int()) {
    append_json_integer(value.as_int(), out);
  } else if (value.is_number()) {
    append_json_double(value.as_double(), out);
  } else {
    out += value.is_null() ? "null" : value.as_bool() ? "true" : "false";
  }
}

[[noreturn]] void mismatch(const Json& value, const char* expected) {
  const std::string found = value.is_array()    ? "an array"
                            : value.is_object() ? "an object"
                            : value.is_string() ? "a string"
                                                : value.dump();
  throw DataError(std::string("expected ") + expected + " in the JSON, but found " + found);
}

const Json* find_member(const Json& value, std::string_view key) {
  if (!value.is_object()) return nullptr;
  const Json::Object& members = value.as_object();
  for (auto member = members.rbegin(); member != members.rend(); ++member) {
    if (member->first == key) return &member->second;
  }
  return nullptr;
}

}  // namespace

Json Json::parse(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  check_utf8(text);
  JsonScanner scanner(text, JsonScanner::Scope::kDocument);
  Json value = TreeBuilder(scanner).value(0);
  scanner.expect_end();
  return value;
}

std::string Json::dump() const {
  std::string out;
  append_json(*this, out);
  return out;
}

bool Json::as_bool() const {
  if (!is_bool()) mismatch(*this, "true or false");
  return std::get<bool>(value_);
}

int64_t Json::as_int() const {
  if (!is_int()) mismatch(*this, "an integer");
  return std::get<int64_t>(value_);
}

uint64_t Json::as_count() const {
  if (as_int() < 0) mismatch(*this, "an integer that is not negative");
  return static_cast<uint64_t>(as_int());
}

double Json::as_double() const {
  if (!is_number()) mismatch(*this, "a number");
  return is_int() ? static_cast<double>(as_int()) : std::get<double>(value_);
}

const std::string& Json::as_string() const {
  if (!is_string()) mismatch(*this, "a string");
  return std::get<std::string>(value_);
}

const Json::Array& Json::as_array() const {
  if (!is_array()) mismatch(*this, "an array");
  return std::get<Array>(value_);
}

const Json::Object& Json::as_object() const {
  if (!is_object()) mismatch(*this, "an object");
  return std::get<Object>(value_);
}

const Json& Json::operator[](std::string_view key) const {
  static const Json absent;
  const Json* member = find_member(*this, key);
  return member != nullptr ? *member : absent;
}

const Json& Json::at(std::string_view key) const {
  if (const Json* member = find_member(*this, key)) return *member;
  throw DataError("the JSON lacks the key \"" + std::string(key) + "\"");
}

}  // namespace tokenloom
