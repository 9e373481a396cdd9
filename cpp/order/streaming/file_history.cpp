#include "order/streaming/file_history.hpp"

#include <algorithm>

#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

class ChangedInput final : public RecordInput {
 public:
  ChangedInput(std::shared_ptr<const RecordInput> input, FileHistory history)
      : input_(std::move(input)), history_(std::move(history)) {}

  const FileHistory& history() const { return history_; }

  size_t split_count() const override { return input_->split_count(); }
  uint64_t stored_bytes(size_t split) const override { return input_->stored_bytes(split); }
  std::unique_ptr<RecordReader> open(size_t split, ReadPosition from, size_t buffer_bytes) const override {
    return input_->open(split, from, buffer_bytes);
  }
  std::string locate(size_t split, uint64_t line) const override { return input_->locate(split, line); }
  std::string locate_quickly(size_t split, uint64_t line) const override {
    return input_->locate_quickly(split, line);
  }

 private:
  const std::shared_ptr<const RecordInput> input_;
  const FileHistory history_;
};

void require(bool holds) {
  if (!holds) throw DataError("it does not fit the files");
}

FileHistory parse(const Json& json, uint64_t split_count) {
  FileHistory history;
  std::vector<bool> is_named(split_count);
  for (const Json& part : json.at("parts").as_array()) {
    for (const Json& split : part.as_array()) {
      auto& now = history.in_input.emplace_back();
      if (split.is_null()) continue;
      now = split.as_count();
      require(*now < split_count && !is_named[*now]);
      is_named[*now] = true;
    }
    history.part_ends.push_back(history.in_input.size());
  }
  require(history.part_ends.size() > 1 && std::ranges::count(is_named, false) == 0);
  for (const Json& item : json.at("alterations").as_array()) {
    const FileHistory::Alteration alteration = {item.at("change").as_count(),
                                                item.at("dealt_bytes").as_count(),
                                                item.at("old_end").as_count(), item.at("turn").as_count()};
    require(item.at("split").as_count() < history.in_input.size() && alteration.change <= history.changes());
    history.alterations[item.at("split").as_count()].push_back(alteration);
  }
  for (uint64_t split = 0; split < history.in_input.size(); ++split)
    require(history.in_input[split] || history.alterations.contains(split));
  history.restart = json.at("restart").as_count();
  require(history.restart <= history.changes());
  return history;
}

}  // namespace

std::shared_ptr<const RecordInput> with_history(std::shared_ptr<const RecordInput> input,
                                                const Json& history) {
  try {
    FileHistory parsed = parse(history, input->split_count());
    return std::make_shared<ChangedInput>(std::move(input), std::move(parsed));
  } catch (const DataError& error) {
    throw StateError(std::string("the state's list of changed files is damaged: ") + error.what());
  }
}

const FileHistory* history_of(const RecordInput& input) {
  const auto* changed = dynamic_cast<const ChangedInput*>(&input);
  return changed ? &changed->history() : nullptr;
}

}  // namespace tokenloom
