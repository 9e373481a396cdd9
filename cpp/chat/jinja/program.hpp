#pragma once

#include <vector>

#include "chat/jinja/builtins.hpp"

// A template as Jinja2 parsed it, with each variable resolved to a numbered slot.
// src/tokenloom/chat/compiler.py writes it, and lists each operation's operands.
namespace tokenloom::jinja {

// clang-format off
enum class Op : uint8_t {
  // Expressions.
  kConstant, kSlot, kList, kTuple, kDict, kAttribute, kItem, kSlice, kAdd, kConcat, kCalculate, kEqual,
  kIn, kNot, kAnd, kOr, kChoose, kFilter, kTest, kMethod, kCall, kCapture, kMacro, kFail,
  // Arguments.
  kNamed, kSpread, kSpreadNamed,
  // Statements.
  kBlock, kOutput, kIf, kSet, kDefault, kFor, kBreak, kContinue,
};
// clang-format on

struct Node {
  Op op = Op::kConstant;
  uint8_t owners = 0;         // The types that have a method of the name in `constant`.
  Value constant;             // A value or a name.
  Builtin builtin = nullptr;  // Of that name.
  std::vector<uint32_t> slots;
  std::vector<Node> children;
};

// Never changes once it is built, so threads share it.
class Program {
 public:
  // Throws DataError unless every operation has the operands that it needs.
  explicit Program(std::string json);

  const Node& root() const { return root_; }
  // Every slot's value at the start. Slot 0 is always undefined.
  std::span<const Value> slots() const { return slots_; }
  // The slot from which the template reads a variable that its caller sets, or 0 if it never does.
  uint32_t slot_of(std::string_view name) const;
  // A dict of strftime_now's results.
  Value dates() const { return dates_; }

 private:
  Node read_node(std::span<const Value>& unread, int depth);

  std::string json_;
  Heap heap_;
  Value globals_;
  Value dates_;
  std::vector<Value> slots_;
  Node root_;
};

// Runs a program, and returns its text. `variables` is a dict.
Value render(const Program& program, Value variables, Heap& heap, const Fallback& fallback);

}  // namespace tokenloom::jinja
