#include "documents/record_selector.hpp"

#include <algorithm>

#include "documents/sifted_records.hpp"
#include "json/json_writer.hpp"
#include "tokenloom/error.hpp"
#include "unicode/spaces.hpp"

namespace tokenloom {
namespace {

using Kind = RawRecord::Kind;

// A valid record as a JSON object whose field "text" is `text`.
std::string with_text(const RawRecord& record, std::string_view text) {
  std::string_view members = record.kind == Kind::kJson ? without_spaces(record.bytes) : "{}";
  members = without_spaces(members.substr(1, members.size() - 2));
  // Of a key that is given twice, the last wins.
  std::string json = '{' + std::string(members) + (members.empty() ? "\"text\":" : ",\"text\":");
  append_json_string(text, json);
  return json += '}';
}

class RecordSelector final : public RecordEncoder {
 public:
  RecordSelector(std::shared_ptr<const RecordEncoder> encoder, SelectorOptions options)
      : encoder_(std::move(encoder)), options_(std::move(options)) {
    options_.format.add_fields(fields_);
    if (fields_.empty()) fields_.push_back(options_.text_field);
    first_tested_ = fields_.size();
    if (!options_.where) return;
    for (const std::string& name : options_.where->fields()) {
      if (std::ranges::count(options_.fields_beside, name) > 0) {
        tested_beside_.push_back(fields_.size() - first_tested_);
        fields_beside_.push_back({name});
      }
      fields_.push_back({name});
    }
  }

  EncodedRecords encode(std::span<const RawRecord> records, std::span<const uint64_t> keys) const override {
    SiftedRecords sifted(records);
    RecordFields fields(records, fields_);
    Test test(*this);
    for (size_t i = 0; i < records.size(); ++i) {
      try {
        fields.read(i);
        if (options_.where && !test.passes(records[i], fields)) {
          sifted.leave_out(i, RecordOutcome::Status::kFiltered);
        } else {
          give_text(i, records[i], fields, sifted);
        }
      } catch (const DataError& error) {
        sifted.mark_bad(i, error.what());
      }
    }
    EncodedRecords result = sifted.encode(*encoder_, keys);
    if (!options_.rewrites_records) return result;
    for (const RawRecord& record : sifted.records()) {
      result.kept.values.append(record.bytes);
      result.kept.close_row();
    }
    return result;
  }

 private:
  // Gathers the values of `where`'s fields, for one record after another.
  class Test {
   public:
    explicit Test(const RecordSelector& selector) : selector_(selector), beside_(selector.fields_beside_) {}

    bool passes(const RawRecord& record, const RecordFields& fields) {
      values_.clear();
      for (size_t field = selector_.first_tested_; field < selector_.fields_.size(); ++field)
        values_.push_back(fields[field]);
      if (record.beside) {
        scratch_.clear();
        scratch_.spare(record.beside->bytes.size() + 64);
        const std::span<const FieldValue> others = beside_.read(*record.beside, scratch_);
        for (size_t i = 0; i < others.size(); ++i) values_[selector_.tested_beside_[i]] = others[i];
      }
      return selector_.options_.where->holds(values_, selector_.options_.reads_cells);
    }

   private:
    const RecordSelector& selector_;
    FieldReader beside_;
    Buffer<char> scratch_;
    std::vector<FieldValue> values_;
  };

  void give_text(size_t index, RawRecord record, const RecordFields& fields, SiftedRecords& sifted) const {
    uint32_t lone_surrogates = 0;
    if (!options_.format.empty()) {
      std::string text = options_.format.fill(fields);
      record.bytes = sifted.keep(options_.gives_text ? std::move(text) : with_text(record, text));
      record.kind = options_.gives_text ? Kind::kText : Kind::kJson;
      for (size_t field = 0; field < first_tested_; ++field) lone_surrogates += fields[field].lone_surrogates;
    } else if (options_.gives_text && fields[0].type == FieldValue::Type::kString) {
      record.bytes = fields[0].bytes;
      record.kind = Kind::kText;
      lone_surrogates = fields[0].lone_surrogates;
    }
    record.is_valid_utf8 = true;
    sifted.replace(index, record, lone_surrogates);
  }

  const std::shared_ptr<const RecordEncoder> encoder_;
  SelectorOptions options_;
  std::vector<FieldNames> fields_;  // The text's or the format's, and then `where`'s.
  size_t first_tested_ = 0;
  std::vector<FieldNames> fields_beside_;
  std::vector<size_t> tested_beside_;  // Each one's place among `where`'s.
};

}  // namespace

std::shared_ptr<const RecordEncoder> select_records(std::shared_ptr<const RecordEncoder> encoder,
                                                    SelectorOptions options) {
  return std::make_shared<RecordSelector>(std::move(encoder), std::move(options));
}

}  // namespace tokenloom
