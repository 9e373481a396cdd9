#include "documents/field_holdout.hpp"

#include "documents/record_fields.hpp"
#include "documents/sifted_records.hpp"
#include "tokenloom/error.hpp"
#include "tokenloom/json.hpp"

namespace tokenloom {
namespace {

class FieldHoldout final : public RecordEncoder {
 public:
  FieldHoldout(std::shared_ptr<const RecordEncoder> encoder, std::string field, const Holdout& holdout)
      : encoder_(std::move(encoder)), field_(std::move(field)), holdout_(holdout) {}

  EncodedRecords encode(std::span<const RawRecord> records, std::span<const uint64_t> keys) const override {
    SiftedRecords sifted(records);
    RecordFields fields(records, {{field_}});
    for (size_t i = 0; i < records.size(); ++i) {
      try {
        fields.read(i);
        if (is_held_out(holdout_, {key_of(fields)})) sifted.leave_out(i, RecordOutcome::Status::kHeldOut);
      } catch (const DataError& error) {
        sifted.mark_bad(i, error.what());
      }
    }
    return sifted.encode(*encoder_, keys);
  }

 private:
  // A list or an object is written anew, so that its side does not depend on its file's spacing.
  static std::string key_of(const RecordFields& fields) {
    if (fields.is_missing(0)) fields.reject(0, "a value for the holdout");
    return fields[0].type < FieldValue::Type::kArray ? std::string(fields[0].bytes)
                                                     : Json::parse(fields[0].bytes).dump();
  }

  const std::shared_ptr<const RecordEncoder> encoder_;
  const std::string field_;
  const Holdout holdout_;
};

}  // namespace

std::shared_ptr<const RecordEncoder> hold_out_by_field(std::shared_ptr<const RecordEncoder> encoder,
                                                       std::string field, const Holdout& holdout) {
  return std::make_shared<FieldHoldout>(std::move(encoder), std::move(field), holdout);
}

}  // namespace tokenloom
