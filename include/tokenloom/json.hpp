#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace tokenloom {

// A JSON tree, for vocabularies, manifests, settings and states. Records use FieldReader instead.
class Json {
 public:
  using Array = std::vector<Json>;
  using Object = std::vector<std::pair<std::string, Json>>;  // In file order.

  Json() = default;
  Json(bool value) : value_(value) {}
  template <typename Integer>
    requires std::is_integral_v<Integer>
  Json(Integer value) : value_(static_cast<int64_t>(value)) {}
  Json(double value) : value_(value) {}
  Json(std::string value) : value_(std::move(value)) {}
  Json(const char* value) : value_(std::string(value)) {}
  Json(Array value) : value_(std::move(value)) {}
  Json(Object value) : value_(std::move(value)) {}

  // Accepts what Python's json.loads does. Throws DataError with the line, column and cause.
  // Integers outside int64 become doubles.
  static Json parse(std::string_view text);
  std::string dump() const;

  bool is_null() const { return std::holds_alternative<std::monostate>(value_); }
  bool is_bool() const { return std::holds_alternative<bool>(value_); }
  bool is_int() const { return std::holds_alternative<int64_t>(value_); }
  bool is_number() const { return is_int() || std::holds_alternative<double>(value_); }
  bool is_string() const { return std::holds_alternative<std::string>(value_); }
  bool is_array() const { return std::holds_alternative<Array>(value_); }
  bool is_object() const { return std::holds_alternative<Object>(value_); }

  // Each throws DataError when the value has another type.
  bool as_bool() const;
  int64_t as_int() const;
  uint64_t as_count() const;  // An integer that is not negative.
  double as_double() const;   // Any number.
  const std::string& as_string() const;
  const Array& as_array() const;
  const Object& as_object() const;

  // The last member with this key, or a null value if there is none. Linear in the number of members.
  const Json& operator[](std::string_view key) const;
  // The same, but throws DataError naming an absent key.
  const Json& at(std::string_view key) const;

 private:
  std::variant<std::monostate, bool, int64_t, double, std::string, Array, Object> value_;
};

}  // namespace tokenloom
