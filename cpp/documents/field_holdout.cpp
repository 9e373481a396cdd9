#include "documents/field_holdout.hpp"

#include "documents/record_fields.hpp"
#include "tokenloom/error.hpp"
#include "tokenloom/json.hpp"

namespace tokenloom {
namespace {

class FieldHoldout final : public RecordEncoder {
 public:
  FieldHoldout(std::shared_ptr<const RecordEncoder> encoder, std::string field, const Holdout& holdout)
      : encoder_(std::move(encoder)), field_(std::move(field)), holdout_(holdout) {}

  EncodedRecords encode(std::span<const RawRecord> records, std::span<const uint64_t> keys) const override {
    // A record that is held out goes on as a bad one with no cause, which costs the encoder nothing.
    std::vector<RawRecord> sifted(records.begin(), records.end());
    std::vector<std::string> causes(records.size());
    std::vector<bool> is_out(records.size());
    RecordFields fields(records, {{field_}});
    for (size_t i = 0; i < records.size(); ++i) {
      try {
        fields.read(i);
        is_out[i] = is_held_out(holdout_, {key_of(fields)});
      } catch (const DataError& error) {
        causes[i] = error.what();
      }
      if (!is_out[i] && causes[i].empty()) continue;
      sifted[i].kind = RawRecord::Kind::kBad;
      sifted[i].bytes = causes[i];
    }
    EncodedRecords result = encoder_->encode(sifted, keys);
    size_t record = 0;
    for (RecordOutcome& outcome : result.outcomes) {
      if (is_out[record]) outcome.status = RecordOutcome::Status::kHeldOut;
      record += !outcome.continues;
    }
    return result;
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
