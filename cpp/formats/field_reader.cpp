#include "formats/field_reader.hpp"

#include <algorithm>

#include "json/json_scanner.hpp"
#include "json/json_writer.hpp"
#include "tokenloom/error.hpp"
#include "unicode/utf8.hpp"
#include "unicode/utf8_check.hpp"

namespace tokenloom {
namespace {

using Type = FieldValue::Type;

// Quotes the first few, each cut to a length that suits a message.
std::string quoted(std::span<const std::string> names, const char* separator) {
  constexpr size_t kMaxNames = 24, kMaxBytes = 80;
  std::string out;
  for (const std::string& name : names.first(std::min(names.size(), kMaxNames))) {
    if (!out.empty()) out += separator;
    size_t size = std::min(name.size(), kMaxBytes);
    while (size > 0 && utf8::is_continuation(name[size])) --size;
    append_json_string(size == name.size() ? name : name.substr(0, size) + "...", out);
  }
  return names.size() > kMaxNames ? out + ", ..." : out;
}

// Lists an object's names, and those of objects one level down with dots, as a user would give them.
void list_names(JsonScanner& scanner, const std::string& prefix, int depth, std::vector<std::string>& names) {
  Buffer<char> scratch;
  for (bool more = scanner.enter(depth); more; more = scanner.next('}')) {
    const std::string name = prefix + std::string(scanner.read_key(scratch));
    const size_t before = names.size();
    if (depth == 0 && scanner.peek() == '{') {
      list_names(scanner, name + ".", 1, names);
    } else {
      scanner.skip_value(depth + 1);
    }
    if (names.size() == before) names.push_back(name);
  }
}

const char* suitable_template(const std::vector<std::string>& names) {
  const auto has = [&names](const char* name) { return std::ranges::find(names, name) != names.end(); };
  if (has("chosen") && has("rejected")) return "preference";
  if (has("messages") || has("conversations")) return "chat";
  if (has("instruction")) return "instruction";
  if (has("prompt")) return "completion";
  return has("input_ids") ? "tokens" : nullptr;
}

}  // namespace

Type type_starting_with(char first) {
  switch (first) {
    case '"':
      return Type::kString;
    case '{':
      return Type::kObject;
    case '[':
      return Type::kArray;
    case 'n':
      return Type::kNull;
    case 't':
    case 'f':
      return Type::kBool;
    default:
      return Type::kNumber;
  }
}

std::string name_of(Type type) {
  constexpr const char* kNames[] = {"absent",    "null",   "a string", "a number",
                                    "a boolean", "a list", "an object"};
  return kNames[static_cast<size_t>(type)];
}

FieldReader::FieldReader(std::vector<FieldNames> fields)
    : fields_(std::move(fields)), nodes_(1), candidates_(fields_.size()), values_(fields_.size()) {
  for (size_t field = 0; field < fields_.size(); ++field) {
    for (size_t name = 0; name < fields_[field].size(); ++name) {
      std::string_view path = fields_[field][name];
      // A key may itself hold dots, as the columns of a flattened table do.
      candidates_[field].push_back({child(0, path), name});
      size_t parent = 0;
      for (size_t dot = 0; (dot = path.find('.')) != std::string_view::npos; path.remove_prefix(dot + 1)) {
        parent = child(parent, path.substr(0, dot));
      }
      if (parent != 0) candidates_[field].push_back({child(parent, path), name});
    }
  }
}

size_t FieldReader::child(size_t parent, std::string_view key) {
  for (const size_t node : nodes_[parent].children) {
    if (nodes_[node].key == key) return node;
  }
  nodes_[parent].children.push_back(nodes_.size());
  nodes_.push_back({std::string(key), {}, {}});
  return nodes_.size() - 1;
}

void FieldReader::forget(size_t node) {
  nodes_[node].value = {};
  for (const size_t below : nodes_[node].children) forget(below);
}

void FieldReader::read_value(JsonScanner& scanner, size_t node, int depth, Buffer<char>& scratch) {
  forget(node);  // Of a key given twice, the last wins.
  FieldValue& value = nodes_[node].value;
  value.type = type_starting_with(scanner.peek());
  if (value.type == Type::kString) {
    const uint32_t before = scanner.lone_surrogates();
    value.bytes = scanner.read_string(scratch);
    value.lone_surrogates = scanner.lone_surrogates() - before;
    return;
  }
  const char* first = scanner.position();
  if (value.type == Type::kObject) {
    read_members(scanner, node, depth, scratch);
  } else {
    scanner.skip_value(depth);
  }
  value.bytes = {first, static_cast<size_t>(scanner.position() - first)};
}

void FieldReader::read_members(JsonScanner& scanner, size_t node, int depth, Buffer<char>& scratch) {
  const std::vector<size_t>& children = nodes_[node].children;
  for (bool more = scanner.enter(depth); more; more = scanner.next('}')) {
    const std::string_view key = scanner.read_key(scratch);
    const auto wanted =
        std::ranges::find_if(children, [&](size_t below) { return nodes_[below].key == key; });
    if (wanted == children.end()) {
      scanner.skip_value(depth + 1);
    } else {
      read_value(scanner, *wanted, depth + 1, scratch);
    }
  }
}

const FieldReader::Candidate* FieldReader::found(size_t field) const {
  for (const Candidate& candidate : candidates_[field]) {
    if (nodes_[candidate.node].value.type != Type::kAbsent) return &candidate;
  }
  return nullptr;
}

std::span<const FieldValue> FieldReader::read(const RawRecord& record, Buffer<char>& scratch) {
  if (record.kind == RawRecord::Kind::kBad) throw DataError(std::string(record.bytes));
  if (!record.is_valid_utf8) check_utf8(record.bytes);
  std::ranges::fill(values_, FieldValue{});
  if (record.kind == RawRecord::Kind::kText) {
    for (size_t field = 0; field < values_.size(); ++field) {
      const bool is_first_again =
          !fields_[field].empty() && !fields_[0].empty() && fields_[field][0] == fields_[0][0];
      if (field == 0 || is_first_again) values_[field] = {Type::kString, record.bytes, 0};
    }
    return values_;
  }
  JsonScanner scanner(record.bytes, JsonScanner::Scope::kRecord);
  read_value(scanner, 0, 0, scratch);
  scanner.expect_end();
  if (const Type type = nodes_[0].value.type; type != Type::kObject) {
    throw DataError("the record is " + name_of(type) + ", not a JSON object such as {\"text\": \"...\"}");
  }
  for (size_t field = 0; field < values_.size(); ++field) {
    if (const Candidate* candidate = found(field)) values_[field] = nodes_[candidate->node].value;
  }
  return values_;
}

void FieldReader::reject(const RawRecord& record, size_t field, std::string_view expected) const {
  const FieldNames& wanted = fields_[field];
  if (record.kind != RawRecord::Kind::kJson) {
    throw DataError("the record is plain text, but the field " + quoted(wanted, " or ") + " must be " +
                    std::string(expected) + "; use `template: text`, or a format that has fields");
  }
  if (const Candidate* candidate = found(field)) {
    throw DataError("the record's field " + quoted({&wanted[candidate->name], 1}, "") + " is " +
                    name_of(values_[field].type) + ", not " + std::string(expected));
  }
  std::vector<std::string> names;
  JsonScanner scanner(record.bytes, JsonScanner::Scope::kRecord);
  if (scanner.peek() == '{') list_names(scanner, "", 0, names);
  const std::string present =
      names.empty() ? "the record has no fields" : "its fields are " + quoted(names, ", ");
  std::string message = "the record has no field " + quoted(wanted, " or ") + " (" + present + ")";
  if (fields_.size() == 1 && expected == "a string") {
    const char* suitable = suitable_template(names);
    message += suitable != nullptr
                   ? "; load it with `template: " + std::string(suitable) + "` in a recipe, or"
                   : ";";
    message += " name the field that holds the text with `field`";
  }
  throw DataError(message);
}

}  // namespace tokenloom
