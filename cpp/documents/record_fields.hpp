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
  // Tables spell a missing value NaN, and no model should learn that as an answer.
  bool is_missing(size_t field) const {
    return !has(field) || (values_[field].type == FieldValue::Type::kNumber && values_[field].bytes == "NaN");
  }
  bool is_false(size_t field) const {
    return values_[field].type == FieldValue::Type::kBool && values_[field].bytes == "false";
  }
  // A string, or a number or boolean as the record spells it.
  std::string_view text(size_t field) const;
  // NaN if it is none. CSV has only text, so a number may be spelled in a string, as `.5` or ` +1` are.
  double number(size_t field) const;
  uint32_t lone_surrogates() const;
  [[noreturn]] void reject(size_t field, std::string_view expected) const;

 private:
  std::span<const RawRecord> records_;
  FieldReader reader_;
  Buffer<char> scratch_;
  size_t current_ = 0;
  std::span<const FieldValue> values_;
};

// Fields that change what a record means, and that its template does not read.
class IgnoredFields {
 public:
  IgnoredFields() = default;
  // Each field's name, and the warning for a record that has something in it.
  explicit IgnoredFields(std::vector<std::pair<std::string, std::string>> warnings)
      : warnings_(std::move(warnings)) {}

  // Appends them to those that a RecordFields will read, and remembers where they are.
  void add_fields(std::vector<FieldNames>& fields);
  void add_warnings(const RecordFields& record, std::string& lines) const;

 private:
  std::vector<std::pair<std::string, std::string>> warnings_;
  size_t first_field_ = 0;
};

constexpr std::string_view kRejectedWarning =
    "a record with `label: false` is not to be imitated, so it is left out and counted as empty\n";

// Gives an outcome its warnings, each of which is a line that ends in a line feed.
void attach_warnings(std::string lines, RecordOutcome& outcome, EncodedRecords& records);

// Whether a record that is made of these texts belongs to the other part of the holdout.
bool is_held_out(const Holdout& holdout, std::initializer_list<std::string_view> texts);

}  // namespace tokenloom
