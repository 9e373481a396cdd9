#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "annotation.hpp"
#include "buffer.hpp"
#include "record.hpp"
#include "token_id.hpp"

namespace tokenloom {

// What became of one record. Errors and counts travel with the record, and take effect when it is used.
struct RecordOutcome {
  enum class Status : uint8_t {
    kDocument,
    kEmpty,     // Valid, with nothing to train on. Stores keep it; rows leave it out.
    kHeldOut,   // It belongs to the other part of a holdout.
    kBad,       // EncodedRecords::errors[error] says why.
    kFiltered,  // The source's `where` does not hold for it.
    kExcluded,  // Its id is in the source's list. The order sets this, never an encoder.
  };

  Status status = Status::kDocument;
  bool has_special_text = false;
  bool lacks_eos = false;   // The text was cut before its end, so no EOS follows.
  bool lacks_bos = false;   // The text was cut after its start, so no BOS precedes.
  bool unmasked = false;    // EncodedRecords::loss does not apply to it.
  bool unlabelled = false;  // As Document::unlabelled.
  bool is_pair = false;     // As Document::is_pair.
  bool continues = false;   // The next row is a further document of the same record.
  uint32_t warning = 0;     // If not 0, EncodedRecords::errors[warning - 1] has lines to tell, each once.
  uint32_t lone_surrogates = 0;
  uint32_t error = 0;
  // What a chat template left out of the conversation.
  uint32_t messages_omitted = 0;
  uint32_t reasoning_omitted = 0;
  uint32_t tool_calls_omitted = 0;
  uint32_t tools_omitted = 0;
  uint64_t cut_chars = 0;
  uint64_t text_bytes = 0;
  uint64_t text_hash = 0;    // hash_bytes of the text; set only where a holdout, a store or an id needs it.
  uint64_t prompt_hash = 0;  // Likewise, of the prompt alone, for a template that has one.
  Annotation annotation;
};

// One row and one outcome per record, or several where an outcome `continues`. The row of a record that is no
// document is empty.
struct EncodedRecords {
  Ragged<TokenId> ids;
  Buffer<uint8_t> loss;  // Beside ids.values: 1 where the token is trained on. Empty if all are.
  std::vector<RecordOutcome> outcomes;
  Ragged<char> kept;  // With `keep`: each row's values of those fields, as JSON. A NUL follows each value.
  std::vector<std::string> errors;  // Cause and fix, without the place.

  void mark_bad(size_t record, std::string why) {
    outcomes[record].status = RecordOutcome::Status::kBad;
    outcomes[record].error = static_cast<uint32_t>(errors.size());
    errors.push_back(std::move(why));
  }
};

// A template: turns records into documents. Thread-safe.
class RecordEncoder {
 public:
  virtual ~RecordEncoder() = default;

  // `keys` holds one random key per record, or is empty for an encoder that makes no random choice.
  // A bad record never throws; a failure of the tokenizer or the host does.
  virtual EncodedRecords encode(std::span<const RawRecord> records, std::span<const uint64_t> keys) const = 0;
};

// As encoder.encode(), but a record that the tokenizer refuses is a bad one, which gives the error a place.
EncodedRecords encode_records(const RecordEncoder& encoder, std::span<const RawRecord> records,
                              std::span<const uint64_t> keys);

}  // namespace tokenloom
