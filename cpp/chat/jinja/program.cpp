#include "chat/jinja/program.hpp"

#include <algorithm>

#include "chat/jinja/operators.hpp"
#include "chat/jinja/printing.hpp"

namespace tokenloom::jinja {
namespace {

constexpr int kMaxDepth = 300;
constexpr int64_t kMostSlots = 1 << 16;

// What an operation needs at least. In the order of Op.
struct Needs {
  std::string_view name;
  size_t children;
  size_t slots = 0;
  bool has_name = false;
};
constexpr Needs kNeeds[] = {
    {"constant", 0},
    {"slot", 0, 1, true},
    {"list", 0},
    {"tuple", 0},
    {"dict", 0},
    {"attribute", 1, 0, true},
    {"item", 2},
    {"slice", 4},
    {"add", 2},
    {"concat", 0},
    {"calculate", 2, 0, true},
    {"equal", 2},
    {"in", 2},
    {"not", 1},
    {"and", 2},
    {"or", 2},
    {"choose", 3},
    {"filter", 1, 0, true},
    {"test", 1, 0, true},
    {"method", 1, 0, true},
    {"call", 1},
    {"capture", 1},
    {"macro", 1, 5, true},
    {"fail", 0, 0, true},
    {"named", 1, 0, true},
    {"spread", 1},
    {"spread_named", 1},
    {"block", 0},
    {"output", 0},
    {"if", 0},
    {"set", 2},
    {"default", 1, 1},
    {"for", 4, 3},
    {"break", 0},
    {"continue", 0},
};

void require(bool holds) {
  if (!holds) throw DataError("the compiled chat template is damaged");
}

// So that no rendering takes over the room after a list that threads share.
void seal(Value value) {
  if (value.is_dict()) {
    for (const Entry& entry : *value.dict) seal(entry.value);
  } else if (value.has_items()) {
    value.list->capacity = value.list->size;
    for (const Value item : *value.list) seal(item);
  }
}

}  // namespace

Program::Program(std::string json) : json_(std::move(json)), heap_(Limits::for_record(json_.size())) {
  uint32_t lone_surrogates = 0;
  const Value whole = from_json(heap_, json_, lone_surrogates);
  const Value count = member(whole, "slots"), variables = member(whole, "variables"),
              nodes = member(whole, "nodes");
  globals_ = member(whole, "globals");
  dates_ = member(whole, "dates");
  require(count.is_whole() && count.integer > 0 && count.integer <= kMostSlots && variables.is_dict() &&
          globals_.is_dict() && dates_.is_dict() && nodes.is_indexed());
  seal(whole);

  slots_.resize(static_cast<size_t>(count.integer));
  for (const auto& [name, slot] : *globals_.dict) {
    require(slot.is_whole() && slot.integer > 0 && slot.integer < count.integer);
    Value& value = slots_[static_cast<size_t>(slot.integer)];
    value = member(variables, bytes_of(*name.text));
    if (value.is_defined() || !functions().contains(bytes_of(*name.text))) continue;
    value = name;
    value.kind = Kind::kFunction;
  }
  std::span<const Value> unread(nodes.list->items, nodes.list->size);
  root_ = read_node(unread, 0);
}

uint32_t Program::slot_of(std::string_view name) const {
  return static_cast<uint32_t>(member(globals_, name).integer);
}

// Each node is [operation, constant, slots, number of children], and its children follow it.
Node Program::read_node(std::span<const Value>& unread, int depth) {
  if (depth > kMaxDepth) throw DataError("the chat template passes the limit of 300 levels of nesting");
  require(!unread.empty() && unread[0].is_indexed() && unread[0].list->size == 4);
  const Array<Value> parts = *unread[0].list;
  unread = unread.subspan(1);
  require(parts[0].is_text() && parts[2].is_indexed() && parts[3].is_whole());
  const Needs* needs = std::ranges::find(kNeeds, bytes_of(*parts[0].text), &Needs::name);
  require(needs != std::end(kNeeds));

  Node node;
  node.op = static_cast<Op>(needs - kNeeds);
  node.constant = parts[1];
  for (const Value slot : *parts[2].list) {
    require(slot.is_whole() && static_cast<uint64_t>(slot.integer) < slots_.size());
    node.slots.push_back(static_cast<uint32_t>(slot.integer));
  }
  for (int64_t left = parts[3].integer; left > 0; --left)
    node.children.push_back(read_node(unread, depth + 1));
  require(node.children.size() >= needs->children && node.slots.size() >= needs->slots);
  if (needs->has_name) {
    require(node.constant.is_text() && node.constant.is_true());
    const std::string_view name = bytes_of(*node.constant.text);
    node.owners = method_owners(name);
    node.builtin = find_builtin(node.op == Op::kFilter ? Family::kFilter
                                : node.op == Op::kTest ? Family::kTest
                                                       : Family::kMethod,
                                name);
  }
  return node;
}

}  // namespace tokenloom::jinja
