#include "documents/condition.hpp"

#include <algorithm>
#include <cmath>

#include "json/decimal.hpp"
#include "json/json_scanner.hpp"
#include "json/json_writer.hpp"
#include "tokenloom/error.hpp"
#include "unicode/length.hpp"
#include "unicode/spaces.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

using Node = Condition::Node;
using Number = Condition::Number;
using Operand = Condition::Operand;
using Type = FieldValue::Type;

// What an operand stands for in one record.
struct Value {
  const Operand* operand = nullptr;
  Type type = Type::kAbsent;
  std::string_view bytes = {};  // As a FieldValue's.
  Number number = {};
  bool is_cell = false;

  // Tables spell a missing number NaN.
  bool is_missing() const { return type <= Type::kNull || std::isnan(number.real); }
};

Value with_number(Value value) {
  if (value.type == Type::kNumber) value.number = Number::parse(value.bytes).value_or(Number{NAN});
  return value;
}

// A cell as the number or boolean that it spells. Any other value stays as it is.
Value read_as(Type wanted, Value value) {
  if (!value.is_cell || (wanted != Type::kNumber && wanted != Type::kBool)) return value;
  const std::string_view text = without_spaces(value.bytes);
  if (text.empty()) return {value.operand};
  if (wanted == Type::kNumber) {
    const std::optional<Number> number = Number::parse(text.substr(text[0] == '+'));
    return number ? Value{value.operand, wanted, text, *number} : value;
  }
  if (text == "true" || text == "True" || text == "TRUE") return {value.operand, wanted, "true"};
  if (text == "false" || text == "False" || text == "FALSE") return {value.operand, wanted, "false"};
  return value;
}

// Calls visit(item) for each item of a list or key of an object, until it returns true.
template <typename Visit>
bool any_item(const Value& whole, const Visit& visit) {
  const bool is_list = whole.type == Type::kArray;
  JsonScanner scanner(whole.bytes, JsonScanner::Scope::kRecord);
  Buffer<char> scratch;
  scanner.peek();
  for (bool more = scanner.enter(0); more; more = scanner.next(is_list ? ']' : '}')) {
    scratch.clear();
    Value item{whole.operand, is_list ? type_starting_with(scanner.peek()) : Type::kString};
    if (is_list && item.type == Type::kString) {
      item.bytes = scanner.read_string(scratch);
    } else {
      if (!is_list) item.bytes = scanner.read_key(scratch);
      const char* first = scanner.position();
      scanner.skip_value(1);
      if (is_list) item.bytes = {first, scanner.position()};
    }
    if (visit(item)) return true;
  }
  return false;
}

class Evaluator {
 public:
  Evaluator(const std::vector<std::string>& fields, std::span<const FieldValue> values, bool are_cells)
      : fields_(fields), values_(values), are_cells_(are_cells) {}

  bool holds(const Node& node) const {
    const auto child_holds = [this](const Node& child) { return holds(child); };
    switch (node.kind) {
      case Node::Kind::kOr:
        return std::ranges::any_of(node.children, child_holds);
      case Node::Kind::kAnd:
        return std::ranges::all_of(node.children, child_holds);
      case Node::Kind::kNot:
        return !holds(node.children[0]);
      case Node::Kind::kTrue:
        return is_true(read_as(Type::kBool, value_of(node.operands[0])));
      case Node::Kind::kNone: {
        const Value value = value_of(node.operands[0]);
        return value.is_missing() || (value.is_cell && without_spaces(value.bytes).empty());
      }
      case Node::Kind::kWithin:
        return is_within(value_of(node.operands[0]), value_of(node.operands[1])) == !node.is_negated;
      case Node::Kind::kAmong:
        return is_among(value_of(node.operands[0]), std::span(node.operands).subspan(1)) == !node.is_negated;
      default:
        return satisfies(node.kind, compare(value_of(node.operands[0]), value_of(node.operands[1])));
    }
  }

 private:
  static bool satisfies(Node::Kind kind, std::partial_ordering order) {
    if (std::is_eq(order)) return kind == Node::Kind::kEqual || kind == Node::Kind::kAtMost;
    return std::is_lt(order) ? kind != Node::Kind::kEqual : std::is_gt(order) && kind == Node::Kind::kUnequal;
  }

  Value value_of(const Operand& operand) const {
    if (operand.kind == Operand::Kind::kNumber) return {&operand, Type::kNumber, {}, operand.number};
    if (operand.kind == Operand::Kind::kString) return {&operand, Type::kString, operand.text};
    if (operand.kind == Operand::Kind::kBool) return {&operand, Type::kBool, operand.text};
    const FieldValue& field = values_[operand.field];
    const Value value =
        with_number({&operand, field.type, field.bytes, {}, are_cells_ && field.type == Type::kString});
    return operand.kind == Operand::Kind::kLength && !value.is_missing() ? length_of(value) : value;
  }

  Value length_of(const Value& value) const {
    int64_t length = 0;
    if (value.type == Type::kString) {
      length = static_cast<int64_t>(utf8::count_characters(value.bytes));
    } else if (value.type >= Type::kArray) {
      any_item(value, [&length](const Value& /*item*/) { return ++length == 0; });
    } else {
      throw DataError("`where` takes the len of " + describe(value) + ", which has none");
    }
    return {value.operand, Type::kNumber, {}, {static_cast<double>(length), length}};
  }

  bool is_true(const Value& value) const {
    if (value.is_missing()) return false;
    if (value.type != Type::kBool)
      throw DataError("`where` takes " + describe(value) + " for true or false: compare it with something");
    return value.bytes == "true";
  }

  // Unordered if either is missing.
  std::partial_ordering compare(const Value& first, const Value& second) const {
    // Two cells are numbers if both can be.
    const bool are_numbers = first.is_cell && second.is_cell &&
                             read_as(Type::kNumber, first).type != Type::kString &&
                             read_as(Type::kNumber, second).type != Type::kString;
    const Value left = read_as(are_numbers ? Type::kNumber : second.type, first);
    const Value right = read_as(are_numbers ? Type::kNumber : first.type, second);
    if (left.is_missing() || right.is_missing()) return std::partial_ordering::unordered;
    if (left.type != right.type || left.type >= Type::kArray)
      throw DataError("`where` cannot compare " + describe(left) + " with " + describe(right));
    // The order of UTF-8's bytes is that of the characters.
    return left.type == Type::kNumber ? left.number <=> right.number : left.bytes <=> right.bytes;
  }

  // These two give nothing if a value is missing, so that neither `in` nor `not in` holds.
  std::optional<bool> is_among(Value item, std::span<const Operand> sorted) const {
    if (!sorted.empty()) item = read_as(value_of(sorted[0]).type, item);
    if (item.is_missing()) return std::nullopt;
    const auto found = std::ranges::partition_point(
        sorted, [&](const Operand& listed) { return std::is_gt(compare(item, value_of(listed))); });
    return found != sorted.end() && std::is_eq(compare(item, value_of(*found)));
  }

  std::optional<bool> is_within(const Value& item, const Value& whole) const {
    if (item.is_missing() || whole.is_missing()) return std::nullopt;
    if (whole.type >= Type::kArray)
      return any_item(whole, [&](const Value& one) { return std::is_eq(compare(item, with_number(one))); });
    if (item.type != Type::kString || whole.type != Type::kString)
      throw DataError("`where` cannot look for " + describe(item) + " in " + describe(whole));
    return whole.bytes.find(item.bytes) != std::string_view::npos;
  }

  // Such as: a string ("high", from the field "score").
  std::string describe(const Value& value) const {
    constexpr size_t kShown = 32;
    std::string words = name_of(value.type);
    if (value.operand->kind > Operand::Kind::kLength) return words;
    words += " (";
    if (value.type == Type::kString) {
      append_json_string(value.bytes.substr(0, utf8::skip_characters(value.bytes, 0, kShown)), words);
      words += ", ";
    }
    words += "from the field ";
    append_json_string(fields_[value.operand->field], words);
    return words + ")";
  }

  const std::vector<std::string>& fields_;
  const std::span<const FieldValue> values_;
  const bool are_cells_;
};

}  // namespace

std::optional<Number> Number::parse(std::string_view spelling) {
  if (const std::optional<int64_t> whole = parse_integer(spelling))
    return Number{static_cast<double>(*whole), whole};
  const std::optional<double> real = parse_double(spelling);
  return real ? std::optional(Number{*real}) : std::nullopt;
}

std::partial_ordering operator<=>(const Number& left, const Number& right) {
  if (const auto order = left.real <=> right.real; !std::is_eq(order) || !(left.whole || right.whole))
    return order;
  // Rounding to a double may have made them equal. Both are whole numbers then.
  const auto exact = [](const Number& number) {
    return number.whole ? __int128_t{*number.whole} : static_cast<__int128_t>(number.real);
  };
  return exact(left) <=> exact(right);
}

bool Condition::holds(std::span<const FieldValue> values, bool are_cells) const {
  return Evaluator(fields_, values, are_cells).holds(root_);
}

}  // namespace tokenloom
