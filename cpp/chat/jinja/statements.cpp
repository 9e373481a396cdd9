#include <algorithm>

#include "chat/jinja/interpreter.hpp"
#include "chat/jinja/operators.hpp"
#include "chat/jinja/printing.hpp"

namespace tokenloom::jinja {
namespace {

// The slots of a macro's or a loop's node. Those of its variables are [kFirst, kEnd).
enum OwnSlot : uint8_t { kFirst, kEnd, kLoopHandle, kCaller = kLoopHandle, kVarargs, kKwargs };
// The children of a loop's node. The last three are there if it has a condition.
enum LoopPart : uint8_t { kTarget, kIterable, kBody, kElse, kTestScope, kTestTarget, kTest };

}  // namespace

Interpreter::Interpreter(const Program& program, Value variables, Heap& heap, const Fallback& fallback)
    : program_(program), heap_(heap), fallback_(fallback), slots_(heap.list(program.slots()).list->items) {
  for (const Entry& entry : *variables.dict) {
    if (const uint32_t slot = program.slot_of(bytes_of(*entry.key.text))) slots_[slot] = entry.value;
  }
}

Value render(const Program& program, Value variables, Heap& heap, const Fallback& fallback) {
  heap.restart();
  return Interpreter(program, variables, heap, fallback).capture(program.root());
}

Value Interpreter::capture(const Node& node) {
  const Heap::Mark mark = heap_.begin();
  run(node);
  return heap_.take(mark);
}

void Interpreter::run(const Node& node) {
  const Heap::Nested nested(heap_);
  const std::vector<Node>& parts = node.children;
  switch (node.op) {
    case Op::kBlock:
      // A scope's variables start as copies of those outside it.
      heap_.spend(node.slots.size());
      for (size_t i = 0; i + 1 < node.slots.size(); i += 2) slots_[node.slots[i]] = slots_[node.slots[i + 1]];
      for (const Node& statement : parts) {
        run(statement);
        if (flow_ != Flow::kOnward) return;
      }
      return;
    case Op::kOutput:
      for (const Node& part : parts) output(part);
      return;
    case Op::kIf:
      for (size_t i = 0; i < parts.size(); i += 2) {
        if (i + 1 == parts.size()) return run(parts[i]);
        if (holds(parts[i])) return run(parts[i + 1]);
      }
      return;
    case Op::kSet:
      if (const Value value = evaluate(parts[1]); flow_ == Flow::kOnward) assign(parts[0], value);
      return;
    case Op::kDefault:
      if (slots_[node.slots[0]].is_omitted) slots_[node.slots[0]] = evaluate(parts[0]);
      return;
    case Op::kFor:
      return run_loop(node, evaluate(parts[kIterable]), 1);
    default:
      flow_ = node.op == Op::kBreak ? Flow::kBreak : Flow::kContinue;
  }
}

void Interpreter::output(const Node& node) {
  const Value value = evaluate(node);
  if (flow_ != Flow::kOnward) return;
  if (!value.is_text()) return write_value(heap_, value);
  heap_.spend(1 + value.text->size / 64);
  heap_.write(*value.text);
}

void Interpreter::assign(const Node& target, Value value) {
  if (target.op == Op::kSlot) {
    slots_[target.slots[0]] = value;
  } else if (target.op == Op::kAttribute) {
    const Value space = evaluate(target.children[0]);
    if (space.kind != Kind::kNamespace) throw TemplateError("cannot assign an attribute outside a namespace");
    set_item(heap_, space, target.constant, value);
  } else {
    const std::span<Value> items = items_of(heap_, value);
    if (items.size() != target.children.size()) throw TemplateError("too many or too few values to unpack");
    for (size_t i = 0; i < items.size(); ++i) assign(target.children[i], items[i]);
  }
}

bool Interpreter::has_item(Loop& loop, size_t index) {
  const std::vector<Node>& parts = loop.node->children;
  while (index >= loop.items.size && !loop.untested.empty()) {
    const Value item = loop.untested.front();
    loop.untested = loop.untested.subspan(1);
    run(parts[kTestScope]);
    assign(parts[kTestTarget], item);
    if (holds(parts[kTest])) heap_.push(loop.items, item);
  }
  return index < loop.items.size;
}

void Interpreter::run_loop(const Node& node, Value iterable, int64_t depth) {
  const std::vector<Node>& parts = node.children;
  const std::span<Value> all = items_of(heap_, iterable);
  Loop& loop = *std::construct_at(heap_.allocate<Loop>(), Loop{&node, {}, {}, 0, depth, {}});
  if (parts.size() > kTest) {
    loop.untested = all;
  } else {
    loop.items = {all.data(), static_cast<uint32_t>(all.size()), 0};
  }
  Value handle = Value::of(Kind::kLoop);
  handle.loop = &loop;
  bool ran_through = false;  // Jinja runs the `else` unless the body has once reached its end.
  for (size_t index = 0; has_item(loop, index); ++index) {
    loop.index = index;
    slots_[node.slots[kLoopHandle]] = handle;
    assign(parts[kTarget], loop.items[index]);
    run(parts[kBody]);
    const Flow flow = std::exchange(flow_, Flow::kOnward);
    if (flow == Flow::kBreak) break;
    ran_through |= flow == Flow::kOnward;
  }
  if (!ran_through) run(parts[kElse]);
}

Value Interpreter::loop_attribute(Loop& loop, std::string_view name) {
  const auto index = static_cast<int64_t>(loop.index);
  if (name == "index0") return Value::whole(index);
  if (name == "first") return Value::boolean(index == 0);
  if (name == "last") return Value::boolean(!has_item(loop, loop.index + 1));
  if (name == "index") return Value::whole(index + 1);
  if (name == "previtem") return index > 0 ? loop.items[loop.index - 1] : Value{};
  if (name == "nextitem") return has_item(loop, loop.index + 1) ? loop.items[loop.index + 1] : Value{};
  if (name == "depth" || name == "depth0") return Value::whole(loop.depth - name.ends_with('0'));
  if (name != "length" && name != "revindex" && name != "revindex0") return {};
  has_item(loop, SIZE_MAX);
  return Value::whole(name == "length" ? loop.items.size : loop.items.size - index - name.ends_with('0'));
}

// Each variable has one slot, so a call of what is already running keeps the caller's values aside.
template <typename Run>
Value Interpreter::capture_call(const Node& node, const Run& run_body) {
  const bool is_running = node.op == Op::kFor || std::ranges::find(running_, &node) != running_.end();
  const std::span own(slots_ + node.slots[kFirst], slots_ + std::max(node.slots[kFirst], node.slots[kEnd]));
  const Value kept = is_running ? heap_.list(own) : Value{};
  heap_.push(running_, &node);
  const Heap::Mark mark = heap_.begin();
  run_body();
  --running_.size;
  flow_ = Flow::kOnward;
  if (is_running) std::ranges::copy(*kept.list, own.begin());
  return heap_.take(mark);
}

Value Interpreter::call_loop(const Call& call) {
  const Loop& loop = *call.subject.loop;
  if (!loop.node->constant.is_true())
    throw TemplateError("only a loop that is marked as recursive can be called");
  return capture_call(*loop.node, [&] { run_loop(*loop.node, call.get(0), loop.depth + 1); });
}

Value Interpreter::call_macro(const Call& call) {
  const Node& macro = *call.subject.macro;
  const std::span<const Node> parameters = std::span(macro.children).subspan(1);
  const auto refuse = [&](std::string_view what) {
    throw TemplateError("macro '" + std::string(bytes_of(*macro.constant.text)) + "' takes no " +
                        std::string(what));
  };
  return capture_call(macro, [&] {
    Value omitted;
    omitted.is_omitted = true;
    heap_.spend(parameters.size() * (1 + call.named.size()));
    for (size_t i = 0; i < parameters.size(); ++i) {
      assign(parameters[i], i < call.positional.size() ? call.positional[i] : omitted);
    }
    const auto extra = call.positional.subspan(std::min(parameters.size(), call.positional.size()));
    if (macro.slots[kVarargs] != 0) slots_[macro.slots[kVarargs]] = heap_.list(extra, Kind::kTuple);
    if (macro.slots[kVarargs] == 0 && !extra.empty()) refuse("more arguments");
    if (macro.slots[kCaller] != 0) slots_[macro.slots[kCaller]] = {};
    const Value others = macro.slots[kKwargs] != 0 ? slots_[macro.slots[kKwargs]] = heap_.dict() : Value{};

    const auto unfilled = parameters.subspan(call.positional.size() - extra.size());
    for (const auto& [name, value] : call.named) {
      const Value wanted = name;
      const auto parameter =
          std::ranges::find_if(unfilled, [&](const Node& one) { return equal(heap_, one.constant, wanted); });
      if (parameter != unfilled.end()) {
        assign(*parameter, value);
      } else if (macro.slots[kCaller] != 0 && bytes_of(*name.text) == "caller") {
        slots_[macro.slots[kCaller]] = value;
      } else if (others.is_dict()) {
        set_item(heap_, others, name, value);
      } else {
        refuse("argument '" + std::string(bytes_of(*name.text)) + "'");
      }
    }
    run(macro.children[0]);
  });
}

}  // namespace tokenloom::jinja
