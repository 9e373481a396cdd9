#pragma once

#include "tokenloom/source.hpp"

namespace tokenloom {

// A view of one row of `records`. The caller gives it its origin, and keeps the records alive.
inline Document document_of(const Source& source, const EncodedRecords& records, size_t row) {
  const RecordOutcome& outcome = records.outcomes[row];
  Document document;
  document.ids = records.ids[row].data();
  document.id_count = records.ids[row].size();
  if (!records.loss.empty() && !outcome.unmasked)
    document.loss = records.loss.data() + records.ids.offsets[row];
  if (!outcome.lacks_bos) document.bos = source.bos;
  if (!outcome.lacks_eos) document.eos = source.eos;
  document.text_bytes = outcome.text_bytes;
  document.text_hash = outcome.text_hash;
  document.unlabelled = outcome.unlabelled;
  document.is_pair = outcome.is_pair;
  document.annotation = outcome.annotation;
  if (records.kept.size() > 0) document.kept = {records.kept[row].data(), records.kept[row].size()};
  return document;
}

}  // namespace tokenloom
