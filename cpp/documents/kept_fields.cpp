#include "documents/kept_fields.hpp"

#include "documents/record_fields.hpp"
#include "json/json_writer.hpp"

namespace tokenloom {
namespace {

class FieldKeeper final : public RecordEncoder {
 public:
  FieldKeeper(std::shared_ptr<const RecordEncoder> encoder, const std::vector<std::string>& names)
      : encoder_(std::move(encoder)) {
    for (const std::string& name : names) fields_.push_back({name});
  }

  EncodedRecords encode(std::span<const RawRecord> records, std::span<const uint64_t> keys) const override {
    EncodedRecords result = encoder_->encode(records, keys);
    RecordFields fields(records, fields_);
    std::string values;
    size_t record = 0;
    size_t last_read = SIZE_MAX;
    for (const RecordOutcome& outcome : result.outcomes) {
      // The encoder has read such a record, so reading it again cannot fail.
      if (outcome.status == RecordOutcome::Status::kDocument) {
        if (std::exchange(last_read, record) != record) {
          fields.read(record);
          spell(fields, records[record].kind == RawRecord::Kind::kText, values);
        }
        result.kept.values.append(values);
      }
      result.kept.close_row();
      record += !outcome.continues;
    }
    return result;
  }

 private:
  // A record that is bare text has that as `text`, and no other field.
  void spell(const RecordFields& fields, bool is_bare, std::string& out) const {
    out.clear();
    for (size_t field = 0; field < fields_.size(); ++field) {
      const FieldValue& value = fields[is_bare ? 0 : field];
      if (is_bare ? fields_[field][0] != "text" : !fields.has(field)) {
        out += "null";
      } else if (value.type == FieldValue::Type::kString) {
        append_json_string(value.bytes, out);
      } else {
        out += value.bytes;
      }
      out += '\0';
    }
  }

  const std::shared_ptr<const RecordEncoder> encoder_;
  std::vector<FieldNames> fields_;
};

}  // namespace

std::shared_ptr<const RecordEncoder> keep_fields(std::shared_ptr<const RecordEncoder> encoder,
                                                 const std::vector<std::string>& names) {
  return std::make_shared<FieldKeeper>(std::move(encoder), names);
}

}  // namespace tokenloom
