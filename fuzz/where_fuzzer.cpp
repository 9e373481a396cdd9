// Parses a `where`, and tests a record with it. The input is the condition, a line feed and the record.
#include <cstdlib>

#include "documents/condition.hpp"
#include "tokenloom/error.hpp"
#include "unicode/utf8.hpp"

namespace {

using namespace tokenloom;

constexpr std::string_view kUsualRecord =
    R"({"a": 3, "b": "text", "c": [1, "x", null, [2]], "d": {"e": 1e400, "f": true}, "g": " +2.5", "h": NaN})";

// Nothing for a bad record.
std::optional<bool> holds(const Condition& condition, std::string_view record, bool are_cells) {
  std::vector<FieldNames> fields;
  for (const std::string& name : condition.fields()) fields.push_back({name});
  FieldReader reader(std::move(fields));
  Buffer<char> scratch;
  scratch.spare(record.size() + 64);
  try {
    return condition.holds(reader.read({record, RawRecord::Kind::kJson, 0, {}}, scratch), are_cells);
  } catch (const DataError& error) {
    if (!utf8::is_valid(error.what())) std::abort();
    return std::nullopt;
  }
}

std::optional<Condition> parse(std::string_view text) {
  try {
    return Condition::parse(text);
  } catch (const RecipeError& error) {
    if (!utf8::is_valid(error.what())) std::abort();
    return std::nullopt;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const size_t end = input.find('\n');
  const std::string_view text = input.substr(0, end);
  const std::string_view record = end == input.npos ? kUsualRecord : input.substr(end + 1);
  const std::optional<Condition> condition = parse(text);
  const std::optional<Condition> opposite = parse("not (" + std::string(text) + ")");
  if (!condition || !opposite) return 0;
  for (const bool are_cells : {false, true}) {
    const std::optional<bool> result = holds(*condition, record, are_cells);
    if (holds(*opposite, record, are_cells) != (result ? std::optional(!*result) : result)) std::abort();
  }
  return 0;
}
