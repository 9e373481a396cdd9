#include "tokenloom/encoder.hpp"

#include "tokenloom/error.hpp"

namespace tokenloom {

EncodedRecords encode_records(const RecordEncoder& encoder, std::span<const RawRecord> records,
                              std::span<const uint64_t> keys) {
  try {
    return encoder.encode(records, keys);
  } catch (const RefusedText&) {
    std::vector<RawRecord> sifted(records.begin(), records.end());
    std::vector<std::string> causes(records.size());
    for (size_t i = 0; i < records.size(); ++i) {
      try {
        encoder.encode(records.subspan(i, 1), keys.empty() ? keys : keys.subspan(i, 1));
      } catch (const RefusedText& error) {
        sifted[i].bytes = causes[i] = error.what();
        sifted[i].kind = RawRecord::Kind::kBad;
      }
    }
    return encoder.encode(sifted, keys);
  }
}

}  // namespace tokenloom
