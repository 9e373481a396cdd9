#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/field_reader.hpp"

namespace tokenloom {

// A source's `where`, such as `score >= 3 and lang in ("en", "de")`. It looks like Python, and can only read
// fields and compare them. Immutable.
class Condition {
 public:
  // A whole number keeps all its digits, since ids may have more than a double holds.
  struct Number {
    double real = 0;
    std::optional<int64_t> whole = std::nullopt;

    static std::optional<Number> parse(std::string_view spelling);
  };

  struct Operand {
    enum class Kind : uint8_t { kField, kLength, kNumber, kString, kBool };

    Kind kind = Kind::kField;
    size_t field = 0;  // Among fields(), for the first two.
    Number number = {};
    std::string text = {};  // A string, or "true" or "false".
  };

  struct Node {
    enum class Kind : uint8_t {
      kOr,  // These three have children.
      kAnd,
      kNot,
      kTrue,  // These two have one operand.
      kNone,
      kEqual,  // These have two.
      kUnequal,
      kLess,
      kAtMost,
      kWithin,  // The first is part of the second, which is a text or a list.
      kAmong,   // The first is one of the rest, which are literals of one kind, in order.
    };

    Kind kind = Kind::kAnd;
    std::vector<Operand> operands = {};
    std::vector<Node> children = {};
    bool is_negated = false;  // For `not in`, which unlike `not` is false of a missing value.
  };

  // Throws RecipeError, with the place.
  static Condition parse(std::string_view text);

  const std::vector<std::string>& fields() const { return fields_; }
  // `values` has one for each of fields(). With `are_cells`, a string may spell a number or a boolean, as in
  // CSV. Throws DataError where types do not match.
  bool holds(std::span<const FieldValue> values, bool are_cells) const;

 private:
  Condition(Node root, std::vector<std::string> fields)
      : root_(std::move(root)), fields_(std::move(fields)) {}

  Node root_;
  std::vector<std::string> fields_;
};

// Unordered if either is NaN.
std::partial_ordering operator<=>(const Condition::Number& left, const Condition::Number& right);

}  // namespace tokenloom
