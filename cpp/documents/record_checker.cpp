#include "documents/record_checker.hpp"

#include "tokenloom/error.hpp"
#include "tokenloom/text_encoder.hpp"

namespace tokenloom {
namespace {

class RecordChecker final : public RecordEncoder {
 public:
  EncodedRecords encode(std::span<const RawRecord> records,
                        std::span<const uint64_t> /*keys*/) const override {
    EncodedRecords result;
    result.outcomes.resize(records.size());
    result.ids.offsets.resize(records.size() + 1);
    FieldReader reader({FieldNames{"text"}});
    Buffer<char> scratch;
    for (size_t i = 0; i < records.size(); ++i) {
      scratch.clear();
      scratch.spare(records[i].bytes.size() + 64);
      try {
        reader.read(records[i], scratch);
        result.outcomes[i].text_bytes = records[i].bytes.size();
      } catch (const DataError& error) {
        result.mark_bad(i, error.what());
      }
    }
    return result;
  }
};

}  // namespace

std::shared_ptr<const RecordEncoder> record_checker(const FieldNames& field, const Holdout& holdout,
                                                    bool hash_texts) {
  if (field.empty()) return std::make_shared<RecordChecker>();
  return std::make_shared<TextEncoder>(
      nullptr, TextOptions{.field = field, .holdout = holdout, .hash_texts = hash_texts});
}

}  // namespace tokenloom
