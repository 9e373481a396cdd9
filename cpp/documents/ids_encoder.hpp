#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "formats/field_reader.hpp"
#include "tokenloom/encoder.hpp"
#include "tokenloom/holdout.hpp"

namespace tokenloom {

struct IdsOptions {
  FieldNames ids;
  FieldNames labels;
  FieldNames attention_mask;
  std::vector<FieldNames> loss_masks;  // A 0 in any of them takes that token's loss away, as a label can.
  uint64_t vocab_size = 0;
  // Valid even above the vocabulary, and not added to a record that has them.
  std::optional<TokenId> bos;
  std::optional<TokenId> eos;
  int64_t ignore_index = -100;  // A label with no loss, as -100 always is.
  Holdout holdout;
  // Rows keep documents apart, so a record that packs several is bad: they would attend to each other.
  bool refuses_packed = false;
};

// The fields that show a record to be packed, as TRL and transformers' collators name them.
constexpr std::array<const char*, 2> kPackingFields = {"seq_lengths", "position_ids"};

// For records that are already tokenized. One with labels is complete, and one without is a text document.
// Places where the attention mask is 0 are padding, and left out.
std::shared_ptr<const RecordEncoder> ids_encoder(IdsOptions options);

}  // namespace tokenloom
