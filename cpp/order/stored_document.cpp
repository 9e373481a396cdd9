#include "order/stored_document.hpp"

#include "store/token_documents.hpp"

namespace tokenloom {

RecordOutcome::Status look_up(const Source& source, uint64_t index, Document& document) {
  using Status = RecordOutcome::Status;
  const TokenDocuments& documents = *source.documents;
  if (source.holdout.active()) {
    const uint64_t hash =
        source.holds_out_by_prompt ? documents.prompt_hash(index) : documents.text_hash(index);
    if (!source.holdout.keeps(hash)) return Status::kHeldOut;
  }
  const StoredDocument stored = documents.document(index);
  document.store = &documents;
  document.stored_ids = stored.ids;
  document.id_count = stored.length;
  document.bos = source.bos;
  document.eos = source.eos;
  document.text_bytes = stored.text_bytes;
  stored.apply_flags(document);
  document.origin.line = index;
  const bool is_lone_eos = stored.length == 1 && source.held_eos && document.id(0) == *source.held_eos;
  return stored.length == 0 || is_lone_eos ? Status::kEmpty : Status::kDocument;
}

void remove_spelled_marks(Document& document) {
  if (document.bos && document.id_count > 0 && document.id(0) == *document.bos) {
    document.stored_ids = document.stored_ids.after(1);
    --document.id_count;
  }
  if (document.eos && document.id_count > 0 && document.id(document.id_count - 1) == *document.eos)
    --document.id_count;
}

}  // namespace tokenloom
