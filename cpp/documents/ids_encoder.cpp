#include "documents/ids_encoder.hpp"

#include <algorithm>
#include <charconv>
#include <string>
#include <vector>

#include "base/hash.hpp"
#include "documents/record_fields.hpp"
#include "json/json_scanner.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

using Status = RecordOutcome::Status;

enum Field : uint8_t { kIds, kLabels, kMask, kFirstLossMask };

constexpr int64_t kUsualIgnoreIndex = -100;

// Leaves `out` empty for a field that is absent or null, unless it is the ids.
void read_integers(const RecordFields& fields, size_t field, const std::string& name,
                   std::vector<int64_t>& out) {
  out.clear();
  if (field != kIds && !fields.has(field)) return;
  if (fields[field].type != FieldValue::Type::kArray) fields.reject(field, "a list of integers");
  const std::string_view list = fields[field].bytes;
  const char* end = list.data() + list.size();
  const auto skip_space = [end](const char* at) { return std::find_if_not(at, end, JsonScanner::is_space); };
  // The list is valid JSON, so a bracket ends it.
  for (const char* at = skip_space(list.data() + 1); *at != ']';) {
    int64_t value = 0;
    const auto [after, error] = std::from_chars(at, end, value);
    at = skip_space(after);
    if (error != std::errc() || (*at != ',' && *at != ']')) {
      throw DataError("item " + std::to_string(out.size() + 1) + " of \"" + name + "\" is not an integer");
    }
    out.push_back(value);
    if (*at == ',') at = skip_space(at + 1);
  }
}

struct Lists {
  std::vector<int64_t> ids;
  std::vector<int64_t> labels;
  std::vector<int64_t> mask;
  std::vector<int64_t> loss_mask;
  std::vector<int64_t> packing;
};

class IdsEncoder final : public RecordEncoder {
 public:
  explicit IdsEncoder(IdsOptions options) : options_(std::move(options)) {}

  EncodedRecords encode(std::span<const RawRecord> records,
                        std::span<const uint64_t> /*keys*/) const override {
    EncodedRecords result;
    result.outcomes.resize(records.size());
    std::vector<FieldNames> names = {options_.ids, options_.labels, options_.attention_mask};
    names.insert(names.end(), options_.loss_masks.begin(), options_.loss_masks.end());
    if (options_.refuses_packed) {
      for (const char* name : kPackingFields) names.push_back({name});
    }
    RecordFields fields(records, std::move(names));
    Lists lists;
    for (size_t i = 0; i < records.size(); ++i) {
      try {
        fields.read(i);
        read(fields, lists);
        add(lists, result.outcomes[i], result);
      } catch (const DataError& error) {
        result.mark_bad(i, error.what());
      }
      result.ids.close_row();
    }
    return result;
  }

 private:
  void read(const RecordFields& fields, Lists& lists) const {
    read_integers(fields, kIds, options_.ids[0], lists.ids);
    const auto read_beside = [&](size_t field, const std::string& name, std::vector<int64_t>& out) {
      read_integers(fields, field, name, out);
      if (!fields.has(field) || out.size() == lists.ids.size()) return;
      throw DataError("\"" + name + "\" has " + std::to_string(out.size()) + " items and \"" +
                      options_.ids[0] + "\" has " + std::to_string(lists.ids.size()) +
                      ": they must be equally long");
    };
    read_beside(kLabels, options_.labels[0], lists.labels);
    read_beside(kMask, options_.attention_mask[0], lists.mask);
    for (size_t i = 0; i < options_.loss_masks.size(); ++i) {
      read_beside(kFirstLossMask + i, options_.loss_masks[i][0], lists.loss_mask);
      if (!lists.loss_mask.empty()) apply_loss_mask(lists);
    }
    if (options_.refuses_packed) refuse_packed(fields, lists);
    if (!lists.mask.empty()) remove_padding(lists);
    check(lists);
  }

  void refuse_packed(const RecordFields& fields, Lists& lists) const {
    const auto refuse = [](const std::string& name) {
      throw DataError(
          "its \"" + name + "\" shows that the record packs several documents, which `boundaries` " +
          "cannot keep apart: give one document in each record, since the loader packs them itself");
    };
    const auto read_list = [&](size_t which) {
      const size_t field = kFirstLossMask + options_.loss_masks.size() + which;
      lists.packing.clear();
      if (fields[field].type == FieldValue::Type::kArray)
        read_integers(fields, field, kPackingFields[which], lists.packing);
    };
    read_list(0);
    if (std::ranges::count_if(lists.packing, [](int64_t length) { return length > 0; }) > 1)
      refuse(kPackingFields[0]);

    read_list(1);
    const std::vector<int64_t>& positions = lists.packing;
    const std::vector<int64_t>& mask = lists.mask;
    for (size_t i = 1; i < lists.ids.size(); ++i) {
      if (!mask.empty() && (mask[i - 1] == 0 || mask[i] == 0)) continue;
      // Some packers number the documents in the mask: 1, 1, 2, 2, 2.
      if (!mask.empty() && mask[i] != mask[i - 1]) refuse(options_.attention_mask[0]);
      if (i < positions.size() && positions[i] <= positions[i - 1]) refuse(kPackingFields[1]);
    }
  }

  static void apply_loss_mask(Lists& lists) {
    if (lists.labels.empty()) lists.labels = lists.ids;
    for (size_t i = 0; i < lists.labels.size(); ++i) {
      if (lists.loss_mask[i] == 0) lists.labels[i] = kUsualIgnoreIndex;
    }
  }

  static void remove_padding(Lists& lists) {
    size_t kept = 0;
    for (size_t i = 0; i < lists.mask.size(); ++i) {
      if (lists.mask[i] == 0) continue;
      if (!lists.labels.empty()) lists.labels[kept] = lists.labels[i];
      lists.ids[kept++] = lists.ids[i];
    }
    lists.ids.resize(kept);
    lists.labels.resize(std::min(kept, lists.labels.size()));
  }

  bool is_ignored(int64_t label) const {
    return label == kUsualIgnoreIndex || label == options_.ignore_index;
  }

  void check(const Lists& lists) const {
    for (const int64_t id : lists.ids) {
      if (static_cast<uint64_t>(id) < options_.vocab_size || id == options_.eos || id == options_.bos)
        continue;
      throw DataError("the id " + std::to_string(id) + " is not in the vocabulary of " +
                      std::to_string(options_.vocab_size) + " tokens: use the tokenizer that made the ids");
    }
    for (size_t i = 0; i < lists.labels.size(); ++i) {
      if (lists.labels[i] == lists.ids[i] || is_ignored(lists.labels[i])) continue;
      throw DataError("label " + std::to_string(i + 1) + " is " + std::to_string(lists.labels[i]) +
                      ", which is neither its id (" + std::to_string(lists.ids[i]) + ") nor " +
                      std::to_string(options_.ignore_index) + ": labels must not be shifted");
    }
  }

  void add(const Lists& lists, RecordOutcome& outcome, EncodedRecords& result) const {
    const std::vector<int64_t>& ids = lists.ids;
    if (options_.holdout.active()) {
      for (const int64_t id : ids) outcome.text_hash = hash_values(outcome.text_hash, id);
      if (!options_.holdout.keeps(outcome.text_hash)) outcome.status = Status::kHeldOut;
    }
    if (outcome.status == Status::kDocument && is_empty(lists)) outcome.status = Status::kEmpty;
    if (outcome.status != Status::kDocument) return;

    const bool labelled = !lists.labels.empty();
    // Without labels, the record's own BOS and EOS give way to those that every document gets.
    const size_t begin = !labelled && ids.front() == options_.bos ? 1 : 0;
    const size_t end = ids.size() - (!labelled && ids.back() == options_.eos ? 1 : 0);
    outcome.lacks_bos = outcome.lacks_eos = labelled;
    outcome.unmasked = !labelled;
    for (size_t i = begin; i < end; ++i) {
      result.ids.values.push_back(static_cast<TokenId>(ids[i]));
      result.loss.push_back(!labelled || lists.labels[i] == ids[i]);
    }
  }

  bool is_empty(const Lists& lists) const {
    const std::vector<int64_t>& ids = lists.ids;
    if (ids.empty() || !lists.labels.empty()) return ids.empty();
    return ids.size() <= size_t{ids.front() == options_.bos} + size_t{ids.back() == options_.eos};
  }

  const IdsOptions options_;
};

}  // namespace

std::shared_ptr<const RecordEncoder> ids_encoder(IdsOptions options) {
  return std::make_shared<IdsEncoder>(std::move(options));
}

}  // namespace tokenloom
