#include "documents/record_fields.hpp"

#include <algorithm>

#include "base/hash.hpp"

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
  // Tables spell a missing value NaN, and no model should learn that as an answer.
  const bool is_number = value.type == Type::kNumber && value.bytes != "NaN";
  if (value.type != Type::kString && value.type != Type::kBool && !is_number) reject(field, "text");
  return value.bytes;
}

uint32_t RecordFields::lone_surrogates() const {
  uint32_t count = 0;
  for (const FieldValue& value : values_) count += value.lone_surrogates;
  return count;
}

void RecordFields::reject(size_t field, std::string_view expected) const {
  reader_.reject(records_[current_], field, expected);
}

bool is_held_out(const Holdout& holdout, std::initializer_list<std::string_view> texts) {
  if (!holdout.active()) return false;
  uint64_t hash = 0;
  for (const std::string_view text : texts) hash = hash_bytes(text, hash);
  return !holdout.keeps(hash);
}

}  // namespace tokenloom
