#include "chat/jinja/interpreter.hpp"
#include "chat/jinja/operators.hpp"
#include "chat/jinja/printing.hpp"

namespace tokenloom::jinja {

// Conditions are most of what a template computes, so they skip making values.
bool Interpreter::holds(const Node& node) {
  const std::vector<Node>& operands = node.children;
  heap_.spend(1);
  switch (node.op) {
    case Op::kNot:
      return !holds(operands[0]);
    case Op::kAnd:
      return holds(operands[0]) && holds(operands[1]);
    case Op::kOr:
      return holds(operands[0]) || holds(operands[1]);
    case Op::kEqual: {
      const Value left = evaluate(operands[0]);
      return equal(heap_, left, evaluate(operands[1]));
    }
    case Op::kIn: {
      const Value item = evaluate(operands[0]);
      return contains(heap_, evaluate(operands[1]), item);
    }
    default:
      return evaluate(node).is_true();
  }
}

Value Interpreter::compute(const Node& node) {
  const Heap::Nested nested(heap_);
  const std::vector<Node>& operands = node.children;
  switch (node.op) {
    case Op::kSlot:
      return undefined(node.constant);
    case Op::kAttribute:
      return attribute(evaluate(operands[0]), node);
    case Op::kItem: {
      const Value value = evaluate(operands[0]), key = evaluate(operands[1]);
      if (value.kind == Kind::kLoop && key.is_text()) return loop_attribute(*value.loop, heap_.view(key));
      return get_item(heap_, value, key);
    }
    case Op::kAdd: {
      Value sum = evaluate(operands[0]);
      for (size_t i = 1; i < operands.size(); ++i) sum = add(heap_, sum, evaluate(operands[i]));
      return sum;
    }
    case Op::kCalculate:
      return arithmetic(node);
    case Op::kEqual:
    case Op::kIn:
    case Op::kNot:
      return Value::boolean(holds(node));
    case Op::kAnd:
    case Op::kOr: {
      const Value left = evaluate(operands[0]);
      return left.is_true() == (node.op == Op::kOr) ? left : evaluate(operands[1]);
    }
    case Op::kChoose:
      return evaluate(operands[holds(operands[0]) ? 1 : 2]);
    case Op::kFilter:
    case Op::kTest:
    case Op::kMethod:
    case Op::kCall:
      return invoke(node);
    case Op::kCapture:
      return capture(operands[0]);
    default:
      return build(node);
  }
}

Value Interpreter::build(const Node& node) {
  const std::vector<Node>& operands = node.children;
  Value result;
  switch (node.op) {
    case Op::kList:
    case Op::kTuple:
      result = heap_.list({}, node.op == Op::kList ? Kind::kList : Kind::kTuple);
      for (const Node& item : operands) heap_.push(*result.list, evaluate(item));
      return result;
    case Op::kDict:
      result = heap_.dict();
      for (size_t i = 0; i + 1 < operands.size(); i += 2) {
        const Value key = evaluate(operands[i]);
        set_item(heap_, result, key, evaluate(operands[i + 1]));
      }
      return result;
    case Op::kSlice: {
      const Value parts[] = {evaluate(operands[0]), evaluate(operands[1]), evaluate(operands[2]),
                             evaluate(operands[3])};
      return get_slice(heap_, parts[0], parts[1], parts[2], parts[3]);
    }
    case Op::kConcat:
      result = heap_.text("");
      for (const Node& part : operands) result = heap_.sum(result, to_text(heap_, evaluate(part)));
      return result;
    case Op::kMacro:
      result.kind = Kind::kMacro;
      result.macro = &node;
      return result;
    default:
      throw TemplateError(node.op == Op::kFail ? std::string(bytes_of(*node.constant.text))
                                               : "a value is missing");
  }
}

Value Interpreter::attribute(Value value, const Node& node) {
  const std::string_view name = bytes_of(*node.constant.text);
  if (node.owners == 0 && (value.is_dict() || value.kind == Kind::kNamespace)) {
    heap_.spend(value.dict->size / 4);
    const Value* found = find(value, name);
    return found != nullptr ? *found : undefined(node.constant);
  }
  if (value.kind == Kind::kLoop) return loop_attribute(*value.loop, name);
  return get_attribute(heap_, value, node.constant, node.owners);
}

Value Interpreter::arithmetic(const Node& node) {
  const Value left = evaluate(node.children[0]), right = evaluate(node.children[1]);
  const char sign = node.constant.text->data[0];
  if (sign != '%' || !left.is_text()) return calculate(heap_, sign, left, right);
  const Call call{heap_, fallback_, left, {&right, 1}};
  const Result result =
      format_percent(right.kind == Kind::kTuple ? call.on(left, items_of(heap_, right)) : call);
  return result ? *result : ask_jinja(Family::kMethod, "%", call);
}

Value Interpreter::invoke(const Node& node) {
  const Call call = arguments(node, evaluate(node.children[0]));
  if (node.op == Op::kCall) return call_value(call);
  if (node.op == Op::kMethod) return call_method(node, call);
  return apply(node.op == Op::kFilter ? Family::kFilter : Family::kTest, bytes_of(*node.constant.text),
               node.builtin, call);
}

Call Interpreter::arguments(const Node& node, Value subject) {
  Array<Value> positional;
  Array<Entry> named;
  for (const Node& argument : std::span(node.children).subspan(1)) {
    if (argument.op == Op::kNamed) {
      heap_.push(named, {argument.constant, evaluate(argument.children[0])});
    } else if (argument.op == Op::kSpread) {
      for (const Value item : items_of(heap_, evaluate(argument.children[0]))) heap_.push(positional, item);
    } else if (argument.op == Op::kSpreadNamed) {
      const Value dict = evaluate(argument.children[0]);
      if (!dict.is_dict()) reject(dict, "**");
      for (const Entry& entry : *dict.dict) {
        if (!entry.key.is_text()) reject(entry.key, "naming an argument");
        heap_.push(named, entry);
      }
    } else {
      heap_.push(positional, evaluate(argument));
    }
  }
  return {heap_, fallback_, subject, {positional.items, positional.size}, {named.items, named.size}};
}

Value Interpreter::call_method(const Node& node, const Call& call) {
  const Value subject = call.subject;
  const std::string_view name = bytes_of(*node.constant.text);
  if (has_method(subject, node.owners)) return apply(Family::kMethod, name, node.builtin, call);
  if (subject.kind == Kind::kLoop && name == "cycle" && !call.positional.empty()) {
    return call.positional[subject.loop->index % call.positional.size()];
  }
  if (subject.kind == Kind::kLoop && name == "changed") {
    const Value current = heap_.list(call.positional);
    return Value::boolean(!equal(heap_, std::exchange(subject.loop->last_changed, current), current));
  }
  if (subject.kind == Kind::kCycler && (name == "next" || name == "reset")) {
    const Value items = (*subject.list)[0];
    Value& place = (*subject.list)[1];
    const Value current = get_item(heap_, items, place);
    place.integer = name == "next" && place.integer + 1 < items.list->size ? place.integer + 1 : 0;
    return name == "next" ? current : Value::none();
  }
  if (subject.kind == Kind::kFunction && bytes_of(*subject.text) == "dict" && name == "fromkeys") {
    return ask_jinja(Family::kMethod, name, call.on(heap_.dict(), call.positional));
  }
  return call_value({heap_, fallback_, attribute(subject, node), call.positional, call.named});
}

// Calls the subject.
Value Interpreter::call_value(const Call& call) {
  const Value callee = call.subject;
  const auto apply_to = [&](Value subject, Family family, const Text& name) {
    return apply(family, bytes_of(name), {heap_, fallback_, subject, call.positional, call.named});
  };
  switch (callee.kind) {
    case Kind::kMacro:
      return call_macro(call);
    case Kind::kLoop:
      return call_loop(call);
    case Kind::kMethod:
      return apply_to((*callee.list)[0], Family::kMethod, *(*callee.list)[1].text);
    case Kind::kFunction:
      return apply_to(program_.dates(), Family::kFunction, *callee.text);
    case Kind::kJoiner:
      return std::exchange((*callee.list)[1], Value::boolean(true)).is_true() ? (*callee.list)[0]
                                                                              : heap_.text("");
    default:
      reject(callee, "being called");
  }
}

}  // namespace tokenloom::jinja
