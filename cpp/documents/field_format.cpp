#include "documents/field_format.hpp"

#include "tokenloom/error.hpp"

namespace tokenloom {

FieldFormat::FieldFormat(std::vector<std::string> literals, std::vector<std::string> names)
    : literals_(std::move(literals)), names_(std::move(names)) {
  if (literals_.size() != names_.size() + 1) throw RecipeError("a format needs one more literal than fields");
}

void FieldFormat::add_fields(std::vector<FieldNames>& fields) {
  first_field_ = fields.size();
  for (const std::string& name : names_) fields.push_back({name});
}

std::string FieldFormat::fill(const RecordFields& record) const {
  std::string text = literals_[0];
  bool has_any = false;
  for (size_t i = 0; i < names_.size(); ++i) {
    const size_t field = first_field_ + i;
    if (!record.is_missing(field)) {
      text += record.text(field);
      has_any = true;
    }
    text += literals_[i + 1];
  }
  if (!has_any) record.reject(first_field_, "text");
  return text;
}

}  // namespace tokenloom
