#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tokenloom/json.hpp"
#include "tokenloom/token_id.hpp"

namespace tokenloom {

// A recipe as one value, with every choice made. src/tokenloom/recipe/spec.py writes it, and each stage of
// the engine reads its own keys from it. A key that is absent or null is off: false, 0 or empty.
class Spec {
 public:
  explicit Spec(Json keys) : keys_(std::move(keys)) {}
  // From the JSON that Python writes. Its parts are merged, since they matter only to a resume.
  static Spec parse(std::string_view text);

  bool has(std::string_view key) const { return !keys_[key].is_null(); }
  bool flag(std::string_view key) const { return has(key) && keys_[key].as_bool(); }
  int64_t integer(std::string_view key) const { return has(key) ? keys_[key].as_int() : 0; }
  uint64_t count(std::string_view key) const { return has(key) ? keys_[key].as_count() : 0; }
  double number(std::string_view key) const { return has(key) ? keys_[key].as_double() : 0; }
  std::string text(std::string_view key) const { return has(key) ? keys_[key].as_string() : ""; }
  std::optional<uint64_t> limit(std::string_view key) const {
    return has(key) ? std::optional(count(key)) : std::nullopt;
  }
  std::optional<TokenId> id(std::string_view key) const { return limit(key); }

  // The settings of an option, such as `layout`. Nothing for one that is null or false.
  std::optional<Spec> option(std::string_view key) const;
  std::vector<Spec> options(std::string_view key) const;
  std::vector<TokenId> ids(std::string_view key) const;
  std::vector<bool> flags(std::string_view key) const;
  std::vector<double> numbers(std::string_view key) const;

 private:
  const Json::Array& items(std::string_view key) const;

  Json keys_;
};

}  // namespace tokenloom
