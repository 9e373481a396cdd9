#include <cstdlib>
#include <functional>
#include <string>

#include "tokenizer/regex/pretokenizer.hpp"
#include "tokenizer/unsupported.hpp"
#include "unicode/utf8.hpp"

// NOLINTBEGIN(misc-no-recursion): the text is short, and `steps_` bounds the rest.
namespace {

using namespace tokenloom;
using regex::Tree;

// The definition that the automata must agree with.
class Backtracker {
 public:
  struct TooSlow {};

  explicit Backtracker(std::string_view text) : text_(text) {}

  // A mark for each byte, as Pretokenizer gives for an isolating split.
  std::string cut(const Tree& pattern) {
    std::string marks(text_.size() + 1, 0);
    marks[0] = kStart;
    for (size_t at = 0; at < text_.size();) {
      size_t end = at;
      if (match(pattern, at, [&](size_t found) { return end = found, true; })) {
        marks[at] = marks[end] = kStart;
        search_start_ = end;
      }
      at = end > at ? end : at + utf8::char_size(text_[at]);
    }
    marks.pop_back();
    return marks;
  }

 private:
  using Then = std::function<bool(size_t)>;
  static constexpr char kStart = regex::Pretokenizer::Pieces::kStart;

  bool has(const Tree& tree, const char* at) const { return tree.set.contains(utf8::decode(at).code_point); }

  // `done` counts the parts of a sequence, or the rounds of a repeat.
  bool match(const Tree& tree, size_t at, const Then& then, size_t done = 0) {
    if (++steps_ > 3000) throw TooSlow();
    const Then go_on = [&](size_t end) { return match(tree, end, then, done + 1); };
    size_t end = 0;
    const Then stop = [&](size_t found) { return end = found, true; };
    const auto again = [&] { return done < tree.most && match(tree.parts[0], at, go_on); };
    switch (tree.kind) {
      case Tree::Kind::kSequence:
        return done == tree.parts.size() ? then(at) : match(tree.parts[done], at, go_on);
      case Tree::Kind::kChoice:
        return done < tree.parts.size() && (match(tree.parts[done], at, then) || go_on(at));
      case Tree::Kind::kChar:
        return at < text_.size() && has(tree, &text_[at]) && then(at + utf8::char_size(text_[at]));
      case Tree::Kind::kRepeat:
        return done < tree.least ? again() : tree.is_lazy ? then(at) || again() : again() || then(at);
      case Tree::Kind::kAtomic:
        return match(tree.parts[0], at, stop) && then(end);
      case Tree::Kind::kAhead:
        return match(tree.parts[0], at, stop) != tree.is_negated && then(at);
      case Tree::Kind::kSearchStart:
        return at == search_start_ && then(at);
      case Tree::Kind::kBehind:
        break;
    }
    return (at > 0 && has(tree, utf8::previous(text_.data() + at))) != tree.is_negated && then(at);
  }

  std::string_view text_;
  size_t search_start_ = 0;
  size_t steps_ = 0;
};

}  // namespace
// NOLINTEND(misc-no-recursion)

// A byte that chooses the dialect and the behavior, a pattern, a zero byte, and a text.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  if (size == 0) return 0;
  const auto choice = static_cast<uint8_t>(data[0]);
  std::string_view text(data + 1, size - 1);
  text = text.substr(0, utf8::valid_prefix_size(text));
  const std::string_view pattern = text.substr(0, text.find('\0'));
  if (text.size() < pattern.size() + 2) return 0;
  text.remove_prefix(pattern.size() + 1);
  try {
    const regex::Split split{regex::parse(pattern, static_cast<regex::Dialect>(choice % 3)),
                             static_cast<regex::Split::Behavior>(choice / 3 % 5), choice >= 128};
    regex::Pretokenizer pretokenizer;
    pretokenizer.add_splits({&split, 1});
    regex::Pretokenizer::Scratch scratch;
    const auto [kept, marks] = pretokenizer.split(text, scratch);
    if (!utf8::is_valid(kept)) std::abort();
    if (split.behavior != regex::Split::Behavior::kIsolated) return 0;
    if (Backtracker(text).cut(split.pattern) != std::string_view(marks, text.size())) std::abort();
  } catch (const Unsupported&) {           // NOLINT(bugprone-empty-catch): a refusal is a right answer.
  } catch (const Backtracker::TooSlow&) {  // NOLINT(bugprone-empty-catch): there is nothing to compare with.
  }
  return 0;
}
