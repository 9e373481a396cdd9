#pragma once

#include <string>
#include <vector>

#include "documents/record_fields.hpp"

namespace tokenloom {

// Makes one text of a record's fields, as "{title}\n\n{body}" does. Braces in a record are plain text.
class FieldFormat {
 public:
  FieldFormat() = default;
  // A field goes between each two literals.
  FieldFormat(std::vector<std::string> literals, std::vector<std::string> names);

  bool empty() const { return names_.empty(); }
  // Appends its fields to those that a RecordFields will read, and remembers where they are.
  void add_fields(std::vector<FieldNames>& fields);
  // A field that the record lacks is empty. Throws DataError if it lacks them all, or one is not text.
  std::string fill(const RecordFields& record) const;

 private:
  std::vector<std::string> literals_;
  std::vector<std::string> names_;
  size_t first_field_ = 0;
};

}  // namespace tokenloom
