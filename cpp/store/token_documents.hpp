#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/hash.hpp"
#include "io/random_access_file.hpp"
#include "tokenloom/document.hpp"

namespace tokenloom {

struct StoredDocument {
  IdPlace ids;
  uint64_t length = 0;
  uint64_t text_bytes = 0;  // 0 where the format does not record it.
  // As in IndexEntry. Only a store that keeps the loss mask has them.
  uint32_t first_loss = 0;
  uint32_t flags = 0;
  Annotation annotation = {};

  // Gives the document its mask, and takes away a BOS or EOS that its template would not have added.
  void apply_flags(Document& document) const;
};

// How many documents and ids lie in the files before one. Within a file, documents lie back to back.
struct FileStart {
  uint64_t document = 0;
  uint64_t id = 0;
};

// The ids that documents may hold.
struct ValidIds {
  uint64_t vocabulary_size = uint64_t{1} << 31;  // If it is unknown, any id that is not negative.
  std::vector<TokenId> marks = {};               // A BOS or EOS may lie above the vocabulary.
};

// Tokenized documents with random access: a token store or Megatron files. Thread-safe. Damage that is
// noticed throws DataError.
class TokenDocuments {
 public:
  explicit TokenDocuments(ValidIds valid = {}) : valid_(std::move(valid)) {}
  virtual ~TokenDocuments() = default;

  virtual uint64_t size() const = 0;
  virtual uint64_t token_count() const = 0;
  virtual size_t id_bytes() const = 0;  // 2 or 4.

  // Touches only the index, never the ids. Precondition: index < size().
  virtual StoredDocument document(uint64_t index) const = 0;
  // A hint that document() will soon be asked for this one.
  virtual void prefetch_document(uint64_t /*index*/) const {}
  // hash_bytes of the text, or of the ids where the format does not record it.
  virtual uint64_t text_hash(uint64_t index) const {
    const StoredDocument found = document(index);
    uint64_t hash = 0;
    view_ids(found.ids, found.length,
             [&](const char* ids) { hash = hash_bytes({ids, found.length * id_bytes()}); });
    return hash;
  }
  // What a holdout by prompt goes by, where a template made the documents.
  virtual uint64_t prompt_hash(uint64_t index) const { return text_hash(index); }
  // Names the document for a user: the input that it came from where that is known, and its number.
  virtual std::string locate(uint64_t index) const = 0;

  // Throws DataError at an id that is not valid. `Id` is int64_t or TokenId.
  template <typename Id>
  void copy_ids(IdPlace from, uint64_t count, Id* out) const;
  // 1 for each id that is trained on, else 0.
  void copy_loss(IdPlace from, uint64_t count, uint8_t* out) const;
  // A hint that these ids will soon be copied.
  virtual void prefetch_ids(IdPlace /*from*/, uint64_t /*count*/) const {}
  // One for each file, and a last one for the end.
  virtual std::vector<FileStart> file_starts() const { return {{}, {size(), token_count()}}; }

  // Reading waits for a network, so callers should fetch well ahead, on many threads.
  virtual bool is_remote() const { return false; }
  // Each waits until what it names can be read without that wait. The ids may span several documents of a
  // file.
  virtual void fetch_ids(IdPlace /*from*/, uint64_t /*count*/) const {}
  virtual void fetch_index(uint64_t /*first_document*/, uint64_t /*count*/) const {}

  // Gives up the files' mappings. They are made again if documents are read later.
  virtual void release() const {}

 protected:
  // Whether ids may have kNoLossBit.
  virtual bool keeps_loss() const { return false; }
  // Shows `count` ids of id_bytes() each, as RandomAccessFile::view does.
  virtual void view_ids(IdPlace from, uint64_t count, BytesVisitor visit) const = 0;
  // `fault` says which id is not valid.
  [[noreturn]] virtual void reject_id(IdPlace place, const std::string& fault) const;

 private:
  ValidIds valid_;
};

}  // namespace tokenloom
