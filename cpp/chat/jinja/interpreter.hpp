#pragma once

#include "chat/jinja/program.hpp"

namespace tokenloom::jinja {

// The `loop` of a running {% for %}.
struct Loop {
  const Node* node;
  std::span<const Value> untested;  // Its condition is tested as late as possible, as Jinja does.
  Array<Value> items;
  size_t index;
  int64_t depth;
  Value last_changed;
};

// One rendering. Expressions are in expressions.cpp, and statements, loops and macros in statements.cpp.
class Interpreter {
 public:
  Interpreter(const Program& program, Value variables, Heap& heap, const Fallback& fallback);

  // Runs a statement, and returns what it wrote.
  Value capture(const Node& node);

 private:
  enum class Flow : uint8_t { kOnward, kBreak, kContinue };

  Value evaluate(const Node& node) {
    if (node.op == Op::kConstant) return node.constant;
    if (node.op == Op::kSlot && slots_[node.slots[0]].is_defined()) return slots_[node.slots[0]];
    return compute(node);
  }
  bool holds(const Node& node);
  Value compute(const Node& node);
  Value build(const Node& node);
  Value attribute(Value value, const Node& node);
  Value arithmetic(const Node& node);
  Value invoke(const Node& node);
  Call arguments(const Node& node, Value subject);
  Value call_method(const Node& node, const Call& call);
  Value call_value(const Call& call);

  void run(const Node& node);
  void output(const Node& node);
  void assign(const Node& target, Value value);
  void run_loop(const Node& node, Value iterable, int64_t depth);
  bool has_item(Loop& loop, size_t index);
  Value loop_attribute(Loop& loop, std::string_view name);
  Value call_loop(const Call& call);
  Value call_macro(const Call& call);
  template <typename Run>
  Value capture_call(const Node& node, const Run& run_body);

  const Program& program_;
  Heap& heap_;
  const Fallback& fallback_;
  Value* slots_;
  Flow flow_ = Flow::kOnward;
  Array<const Node*> running_;  // The macros that have been called and have not returned.
};

}  // namespace tokenloom::jinja
