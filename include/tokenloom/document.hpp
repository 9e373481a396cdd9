#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "annotation.hpp"
#include "record.hpp"
#include "token_id.hpp"

namespace tokenloom {

// Where a document came from: arguments for RecordInput::locate, or in `line` a store's index.
struct Origin {
  uint64_t split = 0;
  uint64_t line = 0;
  uint64_t pass = 0;
};

class TokenDocuments;

// Where ids lie among the files of a TokenDocuments.
struct IdPlace {
  uint64_t document = 0;
  size_t file = 0;
  uint64_t id = 0;  // Counted from the file's first.

  IdPlace after(uint64_t count) const { return {document, file, id + count}; }
};

// A view of the tokens [bos] ids [eos]. Cheap to copy; making one reads none of the ids.
struct Document {
  std::shared_ptr<const void> storage;  // Null for a store, which outlives its documents.
  const TokenId* ids = nullptr;         // If null, they lie in `store` at `stored_ids`.
  const TokenDocuments* store = nullptr;
  IdPlace stored_ids;
  const uint8_t* loss = nullptr;      // Beside `ids`; null if there is no mask, or if the store has it.
  const RawRecord* record = nullptr;  // Only where the source keeps records.
  uint64_t id_count = 0;
  std::optional<TokenId> bos;
  std::optional<TokenId> eos;

  uint64_t text_bytes = 0;
  uint64_t text_hash = 0;  // As RecordOutcome's. A store looks it up instead: see identity().
  Origin origin;
  Annotation annotation;
  std::string_view kept;  // Its row of EncodedRecords::kept.

  bool unlabelled = false;       // A prompt to generate from: it has no loss, and is dropped rather than cut.
  bool has_stored_loss = false;  // Its loss mask lies in `store`, with its ids.
  bool is_pair = false;          // Each of its two parts fills a row of the batch. It has no `bos` or `eos`.
  // With a stored mask: the first id that is trained on, or `id_count`. Where no BOS can precede the first
  // id, that one is passed over. It lets a layout judge most documents without reading them.
  uint32_t first_loss = 0;

  // Set by the order.
  uint32_t source = 0;  // Index among the loader's sources.
  uint64_t key = 0;     // For random choices about this document in this pass.
  uint64_t begin = 0;   // Tokens [begin, begin + length) survive the layout's cut.
  uint64_t length = 0;
  bool is_excluded = false;  // It has a place in rows, and is taken out of them once they are planned.

  uint64_t full_length() const { return id_count + bos.has_value() + eos.has_value(); }
  // The width that it needs of a batch, uncut.
  uint64_t full_width() const {
    return is_pair ? std::max<uint64_t>(annotation.second, id_count - annotation.second) : full_length();
  }

  // What `document_ids` shows and `exclude` lists: the hash of its text. Flat files hash all its ids for it.
  uint64_t identity() const;

  // Whatever reads a store's ids throws DataError if they are damaged or outside the vocabulary.
  TokenId id(uint64_t index) const;
  std::vector<TokenId> bare_ids() const;

  // Positions count from the BOS, if there is one, whatever `begin` is.
  void copy_tokens(uint64_t from, uint64_t count, int64_t* out) const;
  void prefetch_tokens(uint64_t from, uint64_t count) const;

  // Without a mask every token is trained on. With one, the EOS is and the BOS is not.
  bool is_masked() const { return loss != nullptr || has_stored_loss; }
  bool has_loss(uint64_t position) const;
  // Whether any of positions [from, end) has a loss. Precondition: from > 0.
  bool has_any_loss(uint64_t from, uint64_t end) const;
  // `out` stands for `count` positions from `from`. Writes `value` at those that have no loss.
  void fill_unlearned(uint64_t from, uint64_t count, int64_t* out, int64_t value) const;
  void remove_mask() {
    loss = nullptr;
    has_stored_loss = false;
  }
};

// Where the ids themselves start with `bos` or end with `eos`, makes those the document's own.
// Precondition: it has no loss mask.
void detach_marks(Document& document, std::optional<TokenId> bos, std::optional<TokenId> eos);

}  // namespace tokenloom
