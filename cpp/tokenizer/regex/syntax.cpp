#include "tokenizer/regex/syntax.hpp"

#include <algorithm>
#include <charconv>
#include <tuple>
#include <utility>

#include "tokenizer/regex/set_parser.hpp"

// NOLINTBEGIN(misc-no-recursion): kMostDepth bounds it.
namespace tokenloom::regex {
namespace {

using enum Tree::Kind;

constexpr size_t kMostPatternBytes = 16384;

Tree around(Tree::Kind kind, Tree part) {
  Tree tree{.kind = kind};
  tree.parts.push_back(std::move(part));
  return tree;
}

Tree unwrapped(Tree tree) { return tree.parts.size() == 1 ? std::move(tree.parts[0]) : std::move(tree); }

void flatten(const Tree& tree, std::vector<const Tree*>& parts) {
  if (tree.kind != kSequence) return parts.push_back(&tree);
  for (const Tree& part : tree.parts) flatten(part, parts);
}

CharSet characters_of(const Tree& tree) {
  CharSet set = tree.set;
  for (const Tree& part : tree.parts) set = set | characters_of(part);
  return set;
}

// fancy-regex at times reads a+ab|a+c? as a+(?:ab|c?), which prefers other matches. This errs towards true.
bool may_share_open_start(const Tree& choice) {
  std::vector<std::vector<const Tree*>> ways(choice.parts.size());
  for (size_t way = 0; way < ways.size(); ++way) flatten(choice.parts[way], ways[way]);
  for (size_t at = 0; ways.size() > 1 && at < ways[0].size(); ++at) {
    const CharSet first = characters_of(*ways[0][at]);
    const auto is_alike = [&](const auto& way) {
      return way.size() > std::max<size_t>(at, 1) && characters_of(*way[at]) == first;
    };
    if (!std::ranges::all_of(ways, is_alike)) break;
    if (ways[0][at]->kind == kRepeat || ways[0][at]->kind == kChoice) return true;
  }
  return false;
}

class Parser : SetParser {
 public:
  Parser(std::string_view pattern, Dialect dialect) : SetParser(pattern, dialect) {
    if (pattern.size() > kMostPatternBytes) refuse("more than 16,384 bytes");
  }

  Tree take_all() {
    Tree tree = take_choice(0, true);
    if (!rest_.empty()) refuse("an unmatched parenthesis");
    // The engines differ in where they search on after an empty match.
    if (has_search_start_ && tree.can_be_empty()) refuse("\\G in what may be empty");
    return tree;
  }

 private:
  struct Flags {
    bool ignores_spaces = false;
    bool dot_takes_newline = false;
    bool anchors_lines = false;
  };

  bool has_ruby_syntax() const { return dialect_ != Dialect::kFancy; }

  void skip_ignored() {
    while (flags_.ignores_spaces && is_at_any_of(" \t\r\n#\f\v")) {
      if (is_at_any_of("\f\v")) refuse("unusual white space under the flag x");
      rest_.remove_prefix(rest_[0] == '#' ? std::min(rest_.find('\n'), rest_.size()) : 1);
    }
  }

  // The engines disagree on the reach of a bare (?i), unless it opens the pattern or a group like (?:...).
  Tree take_choice(int depth, bool may_set_flags) {
    if (depth > kMostDepth) refuse("groups nested too deeply");
    const auto outer = std::pair(flags_, ignores_case_);
    while (may_set_flags && take_flags(')')) continue;
    Tree choice{.kind = kChoice};
    do {
      Tree sequence;
      for (skip_ignored(); !rest_.empty() && !is_at_any_of("|)"); skip_ignored()) {
        sequence.parts.push_back(take_repeats(take_atom(depth)));
      }
      choice.parts.push_back(unwrapped(std::move(sequence)));
      if (is_at_any_of("|")) last_folded_ = {};
    } while (take("|"));
    std::tie(flags_, ignores_case_) = outer;
    if (dialect_ != Dialect::kOniguruma && may_share_open_start(choice)) {
      refuse("alternatives that all start with the same repeat");
    }
    return unwrapped(std::move(choice));
  }

  // "(?i-x" and then `end`.
  bool take_flags(char end) {
    const size_t size = rest_.find_first_not_of(has_ruby_syntax() ? "imx-" : "imsx-", 2);
    if (!rest_.starts_with("(?") || size == std::string_view::npos || rest_[size] != end) return false;
    bool is_on = true;
    for (const char flag : rest_.substr(2, size - 2)) {
      if (flag == '-') is_on = false;
      if (flag == 'i') ignores_case_ = is_on;
      if (flag == 'x') flags_.ignores_spaces = is_on;
      if (flag == 'm' && dialect_ == Dialect::kImitated) refuse("the flag m");
      if (flag == (has_ruby_syntax() ? 'm' : 's')) flags_.dot_takes_newline = is_on;
      if (flag == 'm') flags_.anchors_lines = is_on;
    }
    rest_.remove_prefix(size + 1);
    return true;
  }

  Tree take_group(int depth) {
    const auto outer = std::pair(flags_, ignores_case_);
    const auto take_body = [&](bool may_set_flags = false) {
      Tree body = take_choice(depth + 1, may_set_flags);
      if (!take(")")) refuse("an unmatched parenthesis");
      std::tie(flags_, ignores_case_) = outer;
      return body;
    };
    if (take_flags(':')) return take_body(true);
    if (take("(?>")) return around(kAtomic, take_body());
    for (const std::string_view opener : {"(?=", "(?!", "(?<=", "(?<!"}) {
      if (!take(opener)) continue;
      Tree look =
          opener[2] == '<' ? Tree{.kind = kBehind, .set = as_set(take_body())} : around(kAhead, take_body());
      look.is_negated = opener.back() == '!';
      return look;
    }
    if (take("(?<") || (!has_ruby_syntax() && take("(?P<"))) {
      while (!take(">")) take_literal();
    } else if (take("(") && is_at_any_of("?*")) {
      refuse("an unusual kind of group");
    }
    return take_body();
  }

  static CharSet as_set(const Tree& tree) {
    if (tree.kind == kChar) return tree.set;
    if (tree.kind != kChoice) refuse("a lookbehind of more than one character");
    CharSet set;
    for (const Tree& part : tree.parts) set = set | as_set(part);
    return set;
  }

  // What the anchor at hand stands for. Empty if there is none.
  std::string_view take_anchor() {
    const bool by_line = has_ruby_syntax() || flags_.anchors_lines;
    if (take("\\A") || (!by_line && take("^"))) return R"((?<![\s\S]))";
    if (take("\\z") || (!by_line && take("$"))) return R"((?![\s\S]))";
    if (take("^")) return has_ruby_syntax() ? R"(\A|(?<=\n)(?!\z))" : R"((?<![^\n]))";
    if (take("$")) return R"((?![^\n]))";
    if (take("\\Z")) return dialect_ == Dialect::kOniguruma ? R"((?=\n?\z))" : R"((?=\n*\z))";
    if (take("\\b")) return R"((?<=\w)(?!\w)|(?<!\w)(?=\w))";
    if (take("\\B")) return R"((?<=\w)(?=\w)|(?<!\w)(?!\w))";
    return {};
  }

  Tree take_atom(int depth) {
    if (is_at_any_of("(")) return take_group(depth);
    const CharSet before = std::exchange(last_folded_, {});
    if (const std::string_view anchor = take_anchor(); !anchor.empty()) return parse(anchor, dialect_);
    if (take("\\G")) {
      has_search_start_ = true;
      return {.kind = kSearchStart};
    }
    if (take(".")) return Tree::of(flags_.dot_takes_newline ? ~CharSet() : ~CharSet('\n'));
    if (take("[")) return Tree::of(take_class(0));
    if (std::optional<CharSet> set = take_named_set(false)) return Tree::of(std::move(*set));
    if (is_at_any_of("?*+") || is_at_count()) refuse("a repeat of a repeat, or of nothing");
    const CharSet literal(take_literal());
    if (!ignores_case_) return Tree::of(literal);
    last_folded_ = literal.in_any_case();
    if (dialect_ == Dialect::kOniguruma &&
        (unicode::folds_to_several(last_folded_) || unicode::starts_folded_character(before, last_folded_))) {
      refuse("case folding of one character to several");
    }
    return Tree::of(last_folded_);
  }

  bool is_at_count() const {
    return rest_.size() > 1 && rest_[0] == '{' &&
           rest_.substr(1, 1).find_first_of("0123456789, \t\r\n#") == 0;
  }

  std::optional<uint32_t> take_number() {
    uint16_t number = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    if (error != std::errc()) return std::nullopt;
    rest_.remove_prefix(end - rest_.data());
    return number;
  }

  Tree take_repeats(Tree atom) {
    skip_ignored();
    if (take("?")) return take_modifier(std::move(atom), 0, 1);
    if (take("*")) return take_modifier(std::move(atom), 0, Tree::kUnbounded);
    if (take("+")) return take_modifier(std::move(atom), 1, Tree::kUnbounded);
    if (!is_at_count() || !take("{")) return atom;
    const std::optional<uint32_t> first = take_number();
    const bool is_range = take(",");
    const std::optional<uint32_t> second = is_range ? take_number() : first;
    const uint32_t least = first.value_or(0);
    const uint32_t most = second.value_or(Tree::kUnbounded);
    if (!take("}") || (!first && !second) || least > most || most == 0) refuse("an unusual count");
    // After a count, Oniguruma reads a plus as one more repeat, and so a question mark after {n}.
    const bool is_optional = dialect_ == Dialect::kOniguruma && !is_range && is_at_any_of("?");
    if (is_optional || (has_ruby_syntax() && is_at_any_of("+"))) {
      return take_repeats(repeat(std::move(atom), least, most, false));
    }
    return take_modifier(std::move(atom), least, most);
  }

  Tree take_modifier(Tree atom, uint32_t least, uint32_t most) {
    if (take("+")) return around(kAtomic, repeat(std::move(atom), least, most, false));
    return repeat(std::move(atom), least, most, take("?"));
  }

  static Tree repeat(Tree part, uint32_t least, uint32_t most, bool is_lazy) {
    // Each engine has its own way out of such a loop, and its own rewriting of such nests.
    if (most > 1 && part.can_be_empty()) refuse("a repeat of what may be empty");
    if (part.kind == kRepeat && (is_lazy || part.is_lazy)) refuse("a lazy repeat within or around another");
    if (least == 1 && most == 1) return part;
    Tree tree = around(kRepeat, std::move(part));
    tree.least = least;
    tree.most = most;
    tree.is_lazy = is_lazy;
    return tree;
  }

  Flags flags_;
  bool has_search_start_ = false;
  CharSet last_folded_;  // The literal just before, if its case is ignored.
};

}  // namespace

bool Tree::can_be_empty() const {
  if (kind == kChar) return false;
  if (kind == kChoice) return std::ranges::any_of(parts, &Tree::can_be_empty);
  return kind == kAhead || (kind == kRepeat && least == 0) || std::ranges::all_of(parts, &Tree::can_be_empty);
}

Tree parse(std::string_view pattern, Dialect dialect) { return Parser(pattern, dialect).take_all(); }

}  // namespace tokenloom::regex
// NOLINTEND(misc-no-recursion)
