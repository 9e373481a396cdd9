#pragma once

#include <memory>
#include <optional>

#include "documents/condition.hpp"
#include "documents/field_format.hpp"
#include "tokenloom/encoder.hpp"

namespace tokenloom {

// A source's `where` and `text`.
struct SelectorOptions {
  std::optional<Condition> where;
  FieldFormat format;
  // Without a format: the field that a record of plain text stands for.
  FieldNames text_field = {"text"};
  // The encoder reads one text and nothing else. It is then given just that, so a record is parsed once.
  bool gives_text = false;
  bool reads_cells = false;       // As Condition::holds's `are_cells`.
  bool rewrites_records = false;  // EncodedRecords::kept gets each record, with the format's text in it.
  // Those of `where`'s fields that are in RawRecord::beside, where a record has that.
  std::vector<std::string> fields_beside;
};

// Gives `encoder` only the records for which `where` holds, with the text that the format makes as their
// field "text".
std::shared_ptr<const RecordEncoder> select_records(std::shared_ptr<const RecordEncoder> encoder,
                                                    SelectorOptions options);

}  // namespace tokenloom
