#include "json/spec.hpp"

#include "tokenloom/error.hpp"

namespace tokenloom {

Spec Spec::parse(std::string_view text) {
  constexpr int64_t kVersion = 1;
  const Json whole = Json::parse(text);
  if (whole.at("version").as_int() != kVersion)
    throw RecipeError("the engine is from another release: rebuild it");
  Json::Object keys;
  for (const char* part : {"order", "presentation", "runtime", "derived"}) {
    const Json::Object& own = whole.at(part).as_object();
    keys.insert(keys.end(), own.begin(), own.end());
  }
  return Spec(std::move(keys));
}

std::optional<Spec> Spec::option(std::string_view key) const {
  return keys_[key].is_object() ? std::optional(Spec(keys_[key])) : std::nullopt;
}

const Json::Array& Spec::items(std::string_view key) const {
  static const Json::Array kNone;
  return has(key) ? keys_[key].as_array() : kNone;
}

std::vector<Spec> Spec::options(std::string_view key) const { return {items(key).begin(), items(key).end()}; }

std::vector<TokenId> Spec::ids(std::string_view key) const {
  std::vector<TokenId> ids;
  for (const Json& item : items(key)) ids.push_back(static_cast<TokenId>(item.as_count()));
  return ids;
}

std::vector<bool> Spec::flags(std::string_view key) const {
  std::vector<bool> flags;
  for (const Json& item : items(key)) flags.push_back(item.as_bool());
  return flags;
}

std::vector<double> Spec::numbers(std::string_view key) const {
  std::vector<double> numbers;
  for (const Json& item : items(key)) numbers.push_back(item.as_double());
  return numbers;
}

}  // namespace tokenloom
