#include "batching/kept_batcher.hpp"

namespace tokenloom {
namespace {

// Python also writes NaN and Infinity.
bool is_number(std::string_view json) { return json.find_first_of("-0123456789NI") == 0; }

class KeptBatcher final : public Batcher {
 public:
  KeptBatcher(std::shared_ptr<const Batcher> batcher, std::vector<std::string> names)
      : batcher_(std::move(batcher)), names_(std::move(names)) {}

  Batch fill(std::span<const Row> rows) const override {
    Batch batch = batcher_->fill(rows);
    std::vector<std::string_view> rests;  // Each row's values that are still to be taken. Filler has none.
    rests.reserve(rows.size());
    for (const Row& row : rows) rests.push_back(row.pieces.empty() ? "" : row.pieces[0].document.kept);
    for (const std::string& name : names_) batch.kept.emplace_back(name, take_column(rests));
    return batch;
  }

 private:
  static std::string take_column(std::span<std::string_view> rests) {
    const auto numbers = std::ranges::count_if(rests, is_number);
    const bool is_numeric = numbers > 0 && numbers + std::ranges::count(rests, "") == std::ssize(rests);
    std::string column = "[";
    for (std::string_view& rest : rests) {
      const std::string_view value = rest.substr(0, rest.find('\0'));
      if (column.size() > 1) column += ',';
      column += !value.empty() ? value : is_numeric ? "0" : "null";
      rest.remove_prefix(std::min(rest.size(), value.size() + 1));
    }
    return column + ']';
  }

  const std::shared_ptr<const Batcher> batcher_;
  const std::vector<std::string> names_;
};

}  // namespace

std::shared_ptr<const Batcher> with_kept_fields(std::shared_ptr<const Batcher> batcher, const Spec& spec) {
  std::vector<std::string> names;
  for (const Spec& field : spec.options("kept")) names.push_back(field.text("name"));
  if (names.empty()) return batcher;
  return std::make_shared<KeptBatcher>(std::move(batcher), std::move(names));
}

}  // namespace tokenloom
