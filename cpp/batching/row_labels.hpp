#pragma once

#include <cmath>
#include <memory>
#include <span>
#include <type_traits>

#include "tokenloom/batch.hpp"
#include "tokenloom/row.hpp"

namespace tokenloom {

// Adds an array with the label of each row's document, or `absent` for filler and a document that has none.
// `Value` is int64_t, float or bool.
template <typename Value>
void add_row_labels(Batch& batch, std::string_view name, std::span<const Row> rows, Value absent) {
  using enum BatchArray::Kind;
  const std::shared_ptr<Value[]> values(new Value[rows.size()]);  // NOLINT(*-avoid-c-arrays)
  Value* out = values.get();
  for (const Row& row : rows) {
    const float label = row.pieces.empty() ? Annotation().label : row.pieces[0].document.annotation.label;
    *out++ = std::isnan(label) ? absent : static_cast<Value>(label);
  }
  const auto kind = std::is_same_v<Value, bool> ? kBool : std::is_same_v<Value, float> ? kFloat : kInteger;
  batch.arrays.push_back({name, {values, values.get()}, sizeof(Value), {rows.size()}, kind});
}

}  // namespace tokenloom
