#include "tokenloom/id_list.hpp"

#include <algorithm>
#include <charconv>

#include "base/interruption.hpp"
#include "base/sorting.hpp"
#include "tokenloom/error.hpp"
#include "unicode/spaces.hpp"

namespace tokenloom {
namespace {

constexpr size_t kDigits = 16;

std::optional<uint64_t> parse_id(std::string_view digits) {
  uint64_t id = 0;
  const char* end = digits.data() + digits.size();
  const bool is_id = digits.size() == kDigits && std::from_chars(digits.data(), end, id, 16).ptr == end;
  return is_id ? std::optional(id) : std::nullopt;
}

}  // namespace

IdList::IdList(std::vector<uint64_t> ids) : ids_(std::move(ids)) {
  sort_without_repeats(ids_);
  ids_.shrink_to_fit();
}

IdList IdList::read(const RecordInput& lines) {
  std::vector<uint64_t> ids;
  for (size_t split = 0; split < lines.split_count(); ++split) {
    const std::unique_ptr<RecordReader> reader = lines.open(split, {});
    for (RecordBlock block; reader->read(block); check_interruption()) {
      for (const RawRecord& record : block.records) {
        const std::string_view text = without_spaces(record.bytes);
        if (text.empty()) continue;
        const std::optional<uint64_t> id = parse_id(text);
        if (!id) {
          throw DataError(lines.locate(split, record.line) +
                          ": this line is no document id. Each line of an exclude file has 16 hexadecimal "
                          "digits and nothing else, such as 00c0ffee12345678; for a value of `document_ids`, "
                          "write f\"{value % 2**64:016x}\"");
        }
        ids.push_back(*id);
      }
    }
  }
  return IdList(std::move(ids));
}

bool IdList::contains(uint64_t id) const { return std::ranges::binary_search(ids_, id); }

}  // namespace tokenloom
