#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tokenloom/buffer.hpp"
#include "tokenloom/record.hpp"

namespace tokenloom {

class JsonScanner;

struct FieldValue {
  enum class Type : uint8_t { kAbsent, kNull, kString, kNumber, kBool, kArray, kObject };

  Type type = Type::kAbsent;
  // A string's unescaped, valid UTF-8; the JSON source of any other value.
  std::string_view bytes;
  uint32_t lone_surrogates = 0;  // Each became U+FFFD.
};

FieldValue::Type type_starting_with(char first);  // Of a JSON value.
std::string name_of(FieldValue::Type type);       // For a message: "a string".

// Validates whole records and picks the wanted fields out of them. One per thread.
class FieldReader {
 public:
  explicit FieldReader(std::vector<FieldNames> fields);

  // One value per wanted field; a kText record is the string of the first field, and of any named as it is.
  // The span lasts until the next call. The bytes lie in the record, or in `scratch`, which needs room for
  // record.bytes.size() + 64 more bytes (Buffer::spare) so that earlier values do not move. Throws DataError
  // with the cause and the fix, but not the place, which the caller adds.
  std::span<const FieldValue> read(const RawRecord& record, Buffer<char>& scratch);

  // Throws the DataError for a field of the last record that is not `expected` ("a string"): it says
  // what the field is instead, and which fields the record has.
  [[noreturn]] void reject(const RawRecord& record, size_t field, std::string_view expected) const;

 private:
  // The wanted names form a tree of keys, whose root (node 0) is the record.
  struct Node {
    std::string key;
    std::vector<size_t> children;
    FieldValue value;
  };
  struct Candidate {
    size_t node;
    size_t name;  // Its index among the field's names.
  };

  size_t child(size_t parent, std::string_view key);
  void forget(size_t node);
  void read_value(JsonScanner& scanner, size_t node, int depth, Buffer<char>& scratch);
  void read_members(JsonScanner& scanner, size_t node, int depth, Buffer<char>& scratch);
  const Candidate* found(size_t field) const;

  std::vector<FieldNames> fields_;
  std::vector<Node> nodes_;
  std::vector<std::vector<Candidate>> candidates_;  // For each field, best first.
  std::vector<FieldValue> values_;
};

}  // namespace tokenloom
