#include "documents/record_fields.hpp"

#include <algorithm>
#include <cmath>

#include "base/hash.hpp"
#include "json/decimal.hpp"
#include "unicode/spaces.hpp"

namespace tokenloom {

RecordFields::RecordFields(std::span<const RawRecord> records, std::vector<FieldNames> fields)
    : records_(records), reader_(std::move(fields)) {
  size_t room = 64;
  for (const RawRecord& record : records) room += record.bytes.size();
  scratch_.spare(room);
}

void RecordFields::read(size_t record) {
  current_ = record;
  values_ = reader_.read(records_[record], scratch_);
}

std::string_view RecordFields::text(size_t field) const {
  using Type = FieldValue::Type;
  const FieldValue& value = values_[field];
  if (is_missing(field) || value.type == Type::kArray || value.type == Type::kObject) reject(field, "text");
  return value.bytes;
}

double RecordFields::number(size_t field) const {
  const std::string_view spelling = has(field) ? without_spaces(values_[field].bytes) : "";
  return spelling.empty() ? NAN : parse_double(spelling.substr(spelling[0] == '+')).value_or(NAN);
}

uint32_t RecordFields::lone_surrogates() const {
  uint32_t count = 0;
  for (const FieldValue& value : values_) count += value.lone_surrogates;
  return count;
}

void RecordFields::reject(size_t field, std::string_view expected) const {
  reader_.reject(records_[current_], field, expected);
}

void IgnoredFields::add_fields(std::vector<FieldNames>& fields) {
  first_field_ = fields.size();
  for (const auto& [name, warning] : warnings_) fields.push_back({name});
}

void IgnoredFields::add_warnings(const RecordFields& record, std::string& lines) const {
  for (size_t i = 0; i < warnings_.size(); ++i) {
    const std::string_view bytes = record[first_field_ + i].bytes;
    if (!record.is_missing(first_field_ + i) && !bytes.empty() && bytes != "[]")
      lines += warnings_[i].second + '\n';
  }
}

void attach_warnings(std::string lines, RecordOutcome& outcome, EncodedRecords& records) {
  if (lines.empty()) return;
  lines.pop_back();
  if (records.errors.empty() || records.errors.back() != lines) records.errors.push_back(std::move(lines));
  outcome.warning = static_cast<uint32_t>(records.errors.size());
}

bool is_held_out(const Holdout& holdout, std::initializer_list<std::string_view> texts) {
  if (!holdout.active()) return false;
  uint64_t hash = 0;
  for (const std::string_view text : texts) hash = hash_bytes(text, hash);
  return !holdout.keeps(hash);
}

}  // namespace tokenloom
