// any        = all {"or" all}
// all        = negation {"and" negation}
// negation   = "not" negation | "(" any ")" | comparison
// comparison = operand ["is" ["not"] "None" | ["not"] "in" (list | operand) | {sign operand}]
// operand    = field | "len" "(" field ")" | number | string | "True" | "False"
#include <algorithm>

#include "documents/condition.hpp"
#include "json/json_writer.hpp"
#include "tokenloom/error.hpp"
#include "tokenloom/json.hpp"
#include "unicode/length.hpp"
#include "unicode/spaces.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

using Node = Condition::Node;
using Operand = Condition::Operand;

constexpr size_t kMostBytes = 1 << 20;
constexpr size_t kMostFields = 256;
constexpr int kMostDepth = 64;

bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

// Any character outside ASCII may be in a name.
bool is_in_word(char byte) {
  return is_digit(byte) || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') || byte == '_' || byte == '.' ||
         (byte & 0x80) != 0;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), rest_(without_spaces(text)) {}

  Node parse_whole() {
    Node root = parse_any(0);
    if (!rest_.empty()) fail("expected a comparison such as == or >=, `and`, `or`, or the end");
    return root;
  }

  std::vector<std::string> take_fields() { return std::move(fields_); }

 private:
  [[noreturn]] void fail(std::string_view cause) const {
    constexpr size_t kShown = 24;
    std::string place = "at its end";
    if (!rest_.empty()) {
      const std::string_view before(text_.data(), rest_.data());
      const auto column = utf8::count_characters(before) + 1;
      place = "at character " + std::to_string(column) + ", ";
      append_json_string(rest_.substr(0, utf8::skip_characters(rest_, 0, kShown)), place);
    }
    throw RecipeError("`where` cannot be read " + place + ": " + std::string(cause));
  }

  void advance(size_t size) { rest_ = without_spaces(rest_.substr(size)); }
  std::string_view word() const { return {rest_.begin(), std::ranges::find_if_not(rest_, is_in_word)}; }

  bool take(std::string_view token) {
    if (is_in_word(token[0]) ? word() != token : !rest_.starts_with(token)) return false;
    advance(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) fail("expected `" + std::string(token) + "`");
  }

  // A node of one child is that child.
  static Node joined(Node node) { return node.children.size() == 1 ? std::move(node.children[0]) : node; }

  Node parse_any(int depth) {
    Node any{Node::Kind::kOr};
    do {
      Node all{Node::Kind::kAnd};
      do {
        all.children.push_back(parse_negation(depth));
      } while (take("and"));
      any.children.push_back(joined(std::move(all)));
    } while (take("or"));
    return joined(std::move(any));
  }

  static Node negated(Node node) {
    Node opposite{Node::Kind::kNot};
    opposite.children.push_back(std::move(node));
    return opposite;
  }

  Node parse_negation(int depth) {
    if (depth > kMostDepth) fail("it is nested more than " + std::to_string(kMostDepth) + " deep");
    if (take("not")) return negated(parse_negation(depth + 1));
    if (!take("(")) return parse_comparison();
    Node inner = parse_any(depth + 1);
    expect(")");
    return inner;
  }

  Node parse_comparison() {
    Operand left = parse_operand();
    if (take("is")) {
      const bool is_not = take("not");
      if (!take("None") && !take("null")) fail("only `is None` and `is not None` exist; compare with ==");
      const Node node{Node::Kind::kNone, {std::move(left)}};
      return is_not ? negated(node) : node;
    }
    if (word() == "in" || word() == "not") return parse_membership(std::move(left));
    Node chain{Node::Kind::kAnd};  // As in 1 < x <= 5.
    while (const Sign* sign = take_sign()) {
      Operand right = parse_operand();
      Node& link = chain.children.emplace_back(Node{sign->kind, {std::move(left), right}});
      if (sign->is_reversed) std::ranges::reverse(link.operands);
      left = std::move(right);
    }
    if (!chain.children.empty()) return joined(std::move(chain));
    if (left.kind != Operand::Kind::kField && left.kind != Operand::Kind::kBool)
      fail("expected a comparison such as == or >=");
    return {Node::Kind::kTrue, {std::move(left)}};
  }

  struct Sign {
    std::string_view token;
    Node::Kind kind;
    bool is_reversed = false;
  };

  const Sign* take_sign() {
    using enum Node::Kind;
    static constexpr Sign kSigns[] = {{"==", kEqual},        {"!=", kUnequal}, {"<=", kAtMost},
                                      {">=", kAtMost, true}, {"<", kLess},     {">", kLess, true}};
    for (const Sign& sign : kSigns) {
      if (take(sign.token)) return &sign;
    }
    return nullptr;
  }

  Node parse_membership(Operand item) {
    Node node{Node::Kind::kAmong, {std::move(item)}, {}, take("not")};
    expect("in");
    const std::string_view closer = take("(") ? ")" : take("[") ? "]" : take("{") ? "}" : "";
    if (closer.empty()) {
      node.kind = Node::Kind::kWithin;
      node.operands.push_back(parse_operand());
      return node;
    }
    while (!take(closer)) {
      const std::string_view start = rest_;
      const Operand::Kind kind = node.operands.emplace_back(parse_operand()).kind;
      if (kind <= Operand::Kind::kLength || kind != node.operands[1].kind) {
        rest_ = start;
        fail("a list holds only numbers, or only texts in quotes");
      }
      if (!take(",") && !rest_.starts_with(closer)) fail("expected `,` or `" + std::string(closer) + "`");
    }
    std::sort(node.operands.begin() + 1, node.operands.end(), [](const Operand& a, const Operand& b) {
      return a.kind == Operand::Kind::kNumber ? a.number < b.number : a.text < b.text;
    });
    return node;
  }

  Operand parse_operand() {
    const char first = rest_.empty() ? '\0' : rest_[0];
    if (first == '"' || first == '\'') return {.kind = Operand::Kind::kString, .text = parse_string()};
    if (is_digit(first) || first == '-' || first == '.')
      return {.kind = Operand::Kind::kNumber, .number = parse_number()};
    if (take("True") || take("true")) return {.kind = Operand::Kind::kBool, .text = "true"};
    if (take("False") || take("false")) return {.kind = Operand::Kind::kBool, .text = "false"};
    if (word() != "len" || !without_spaces(rest_.substr(3)).starts_with('(')) return {.field = parse_field()};
    expect("len");
    expect("(");
    const size_t field = parse_field();
    expect(")");
    return {Operand::Kind::kLength, field};
  }

  size_t parse_field() {
    const std::string_view start = rest_;
    std::string_view name = word();
    if (name == "None" || name == "null") fail("test for a missing value with `is None` or `is not None`");
    const bool is_keyword = name == "and" || name == "or" || name == "not" || name == "in" || name == "is";
    const size_t closer = rest_.starts_with('`') ? rest_.find('`', 1) : 0;
    if (closer > 1 && closer != std::string_view::npos) {
      name = rest_.substr(1, closer - 1);
      advance(2 + name.size());
    } else if (name.empty() || is_keyword || is_digit(name[0])) {
      fail("expected a field, a number, or a text in quotes. Put backticks around an unusual field's name");
    } else {
      advance(name.size());
    }
    const auto known = static_cast<size_t>(std::ranges::find(fields_, name) - fields_.begin());
    const bool is_call = rest_.starts_with('(');
    if (is_call || known == kMostFields) {
      rest_ = start;
      fail(is_call ? "it is never run as Python, and its only function is len"
                   : "it names more than " + std::to_string(kMostFields) + " fields");
    }
    if (known == fields_.size()) fields_.emplace_back(name);
    return known;
  }

  Condition::Number parse_number() {
    std::string spelling;
    size_t size = 0;
    for (; size < rest_.size(); ++size) {
      const char byte = rest_[size];
      const bool is_sign = (byte == '-' || byte == '+') && (size == 0 || (rest_[size - 1] | 0x20) == 'e');
      if (!is_in_word(byte) && !is_sign) break;
      if (byte != '_') spelling += byte;
    }
    const auto number = Condition::Number::parse(spelling);
    if (!number || !(is_digit(spelling.back()) || spelling.back() == '.')) fail("this is not a number");
    advance(size);
    return *number;
  }

  // Its escapes are JSON's, and \'.
  std::string parse_string() {
    std::string json = "\"";
    size_t at = 1;
    for (; at < rest_.size() && rest_[at] != rest_[0]; ++at) {
      const bool is_escape = rest_[at] == '\\' && at + 1 < rest_.size();
      at += is_escape;
      if (is_escape ? rest_[at] != '\'' : rest_[at] == '"') json += '\\';
      // YAML's double quotes may have turned an escape into the character itself.
      const bool is_break = !is_escape && (rest_[at] == '\n' || rest_[at] == '\t');
      json += !is_break ? rest_.substr(at, 1) : rest_[at] == '\n' ? "\\n" : "\\t";
    }
    if (at >= rest_.size()) fail("this text has no closing quote");
    try {
      std::string text = Json::parse(json + '"').as_string();
      advance(at + 1);
      return text;
    } catch (const DataError&) {
      fail(R"(this text holds a control character, or an escape other than \\ \' \" \n \r \t and \uXXXX)");
    }
  }

  const std::string_view text_;
  std::string_view rest_;  // It never starts or ends with a space.
  std::vector<std::string> fields_;
};

}  // namespace

Condition Condition::parse(std::string_view text) {
  if (text.size() > kMostBytes)
    throw RecipeError("`where` is longer than the limit of 1 MiB; give long lists of documents to `exclude`");
  if (!utf8::is_valid(text)) throw RecipeError("`where` is not valid UTF-8");
  Parser parser(text);
  Node root = parser.parse_whole();
  return {std::move(root), parser.take_fields()};
}

}  // namespace tokenloom
