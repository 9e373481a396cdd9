#pragma once

#include <cstdint>
#include <string>

namespace tokenloom {

struct StoredDocument {
  const void* ids = nullptr;  // `length` ids of TokenDocuments::id_bytes() each, aligned.
  uint64_t length = 0;
  uint64_t text_bytes = 0;  // 0 where the format does not record it.
};

// Tokenized documents with random access: a token store or a Megatron file. Thread-safe, and the
// pointers that it gives last as long as it does. Damage that is noticed throws DataError.
class TokenDocuments {
 public:
  virtual ~TokenDocuments() = default;

  virtual uint64_t size() const = 0;
  virtual uint64_t token_count() const = 0;
  virtual size_t id_bytes() const = 0;  // 2 or 4.

  // Touches only the index, never the ids. Precondition: index < size().
  virtual StoredDocument document(uint64_t index) const = 0;
  // hash_bytes of the text, or of the ids where the format does not record it.
  virtual uint64_t text_hash(uint64_t index) const = 0;
  // Names the document for a user: the input that it came from where that is known, and its number.
  virtual std::string locate(uint64_t index) const = 0;
};

}  // namespace tokenloom
