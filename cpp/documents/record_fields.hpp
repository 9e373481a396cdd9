#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "formats/field_reader.hpp"
#include "tokenloom/encoder.hpp"
#include "tokenloom/holdout.hpp"

namespace tokenloom {

// Reads a template's fields from each record of a batch. Their bytes last as long as this and the records.
class RecordFields {
 public:
  RecordFields(std::span<const RawRecord> records, std::vector<FieldNames> fields);

  // Makes `record` the current one. Throws DataError, as the others do, if it is bad.
  void read(size_t record);

  const FieldValue& operator[](size_t field) const { return values_[field]; }
  bool has(size_t field) const { return values_[field].type > FieldValue::Type::kNull; }
  // A string, or a number or boolean as the record spells it.
  std::string_view text(size_t field) const;
  uint32_t lone_surrogates() const;
  [[noreturn]] void reject(size_t field, std::string_view expected) const;

 private:
  std::span<const RawRecord> records_;
  FieldReader reader_;
  Buffer<char> scratch_;
  size_t current_ = 0;
  std::span<const FieldValue> values_;
};

// Whether a record that is made of these texts belongs to the other part of the holdout.
bool is_held_out(const Holdout& holdout, std::initializer_list<std::string_view> texts);

}  // namespace tokenloom
