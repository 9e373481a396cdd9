// The JSON tree, the field reader and the UTF-8 check against each other, and every text format's framer
// against itself on other pieces of the same bytes.
#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "formats/field_reader.hpp"
#include "formats/framer.hpp"
#include "io/decoded_text.hpp"
#include "tokenloom/error.hpp"
#include "tokenloom/json.hpp"
#include "unicode/utf8.hpp"
#include "unicode/utf8_check.hpp"

namespace tokenloom {
namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

template <typename Action>
bool succeeds(const Action& action) {
  try {
    action();
  } catch (const DataError&) {
    return false;
  }
  return true;
}

void check_parsers(std::string_view text) {
  require(succeeds([&] { check_utf8(text); }) == utf8::is_valid(text));
  if (text.starts_with(kByteOrderMark)) return;
  Json tree;
  const bool is_valid = succeeds([&] { tree = Json::parse(text); });
  if (is_valid) require(Json::parse(tree.dump()).dump() == tree.dump());

  FieldReader reader({{"text"}, {"a.b"}});
  Buffer<char> scratch;
  const char* room = scratch.spare(text.size() + 64);
  const RawRecord record{text, RawRecord::Kind::kJson, 0, {}};
  std::span<const FieldValue> values;
  require(succeeds([&] { values = reader.read(record, scratch); }) == tree.is_object());
  require(scratch.data() == room);
  if (!tree.is_object()) return;
  require(tree["text"].is_string() == (values[0].type == FieldValue::Type::kString));
  if (tree["text"].is_string())
    require(values[0].bytes == tree["text"].as_string() && utf8::is_valid(values[0].bytes));
  require(!succeeds([&] { reader.reject(record, 1, "a string"); }));
}

using Framed = std::vector<std::tuple<std::string, RawRecord::Kind, uint64_t>>;

// The records with their lines, when the text arrives `step` bytes at a time. A failure is a last record.
Framed frame(std::unique_ptr<Framer> framer, std::string_view text, size_t step) {
  Framed records;
  uint64_t line = 0;
  const bool is_whole = succeeds([&] {
    for (size_t seen = step; !text.empty();) {
      const std::vector<char> window(text.begin(), text.begin() + std::min(seen, text.size()));
      const Frame next = framer->next({window.data(), window.size()}, seen > text.size());
      require(next.size <= window.size() && (next.size > 0 || seen <= text.size()));
      seen = next.size == 0 ? 2 * seen : step;
      if (next.size == 0) continue;
      if (next.record) records.emplace_back(*next.record, next.kind, line);
      line += next.lines;
      text.remove_prefix(next.size);
    }
    framer->finish();
  });
  if (!is_whole) records.emplace_back("", RawRecord::Kind::kBad, 0);
  return records;
}

void check_framers(std::string_view text) {
  const TextHead head{text, true};
  const auto check = [text](const auto& make) {
    succeeds(
        [&] { require(frame(make(), text, 1 + text.size() % 7) == frame(make(), text, text.size() + 1)); });
  };
  check([&] { return frame_json(head, false); });
  check([&] { return frame_csv(head, false, text.size() % 2 == 0 ? ',' : '\t', std::nullopt); });
  check(frame_paragraphs);
}

}  // namespace
}  // namespace tokenloom

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  tokenloom::check_parsers(text);
  tokenloom::check_framers(text);
  return 0;
}
