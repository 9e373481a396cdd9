// The numbers of fields and of their values are those of the format's parquet.thrift.
#include "formats/parquet/schema.hpp"

#include <algorithm>
#include <vector>

#include "formats/parquet/bytes.hpp"
#include "formats/parquet/row_groups.hpp"
#include "formats/parquet/thrift.hpp"

namespace tokenloom::parquet {
namespace {

struct SchemaNode {
  std::string_view name;
  uint64_t children = 0;
  bool is_nullable = false;
  bool is_text = false;
};

SchemaNode read_schema_node(ThriftReader& in) {
  constexpr int64_t kByteArray = 6, kOptional = 1, kRepeated = 2, kUtf8 = 0, kLogicalString = 1;
  SchemaNode node;
  int64_t type = -1, repetition = kRepeated;
  bool is_string = false;
  in.fields([&](int64_t id) {
    if (id == 1) type = in.integer();
    if (id == 3) repetition = in.integer();
    if (id == 4) node.name = in.binary();
    if (id == 5) node.children = in.count();
    if (id == 6) is_string = in.integer() == kUtf8;
    if (id == 10) in.fields([&](int64_t logical) { is_string = logical == kLogicalString; });
  });
  node.is_nullable = repetition == kOptional;
  node.is_text =
      type == kByteArray && is_string && node.children == 0 && (repetition == 0 || node.is_nullable);
  return node;
}

// The schema is a tree, written depth first from its root.
std::vector<SchemaNode> read_top_level(ThriftReader& in) {
  std::vector<SchemaNode> top;
  uint64_t seen = 0, root_children = 0, descendants_left = 0;
  in.items([&] {
    const SchemaNode node = read_schema_node(in);
    require(node.children <= in.rest().size() && seen < kMostChunks);
    if (seen++ == 0) {
      root_children = node.children;
      return;
    }
    if (descendants_left == 0) {
      top.push_back(node);
    } else {
      --descendants_left;
    }
    descendants_left += node.children;
  });
  require(top.size() == root_children && descendants_left == 0);
  return top;
}

TextColumn choose_column(const std::vector<SchemaNode>& top, std::span<const std::string> names) {
  const auto has = [&top](const std::string& name) {
    return std::ranges::count(top, name, &SchemaNode::name);
  };
  // A name with a dot may be a path into a struct.
  const auto name = std::ranges::find_if(
      names, [&has](const std::string& one) { return has(one) > 0 || one.find('.') != std::string::npos; });
  require(name != names.end() && has(*name) == 1);
  const SchemaNode& node = *std::ranges::find(top, *name, &SchemaNode::name);
  require(node.is_text);
  return {*name, node.is_nullable};
}

// An embedded Arrow schema can mark strings as JSON. These spell "arrow.json" at each of base64's alignments.
bool mentions_arrow_json(std::string_view footer) {
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"YXJyb3cuanNvb", "Fycm93Lmpzb2", "hcnJvdy5qc29u"},
      [footer](std::string_view mark) { return footer.find(mark) != footer.npos; });
}

}  // namespace

TextColumn find_text_column(std::string_view footer, std::span<const std::string> names) {
  constexpr int64_t kSchema = 2, kRowGroups = 4, kEncryption = 8;
  require(!mentions_arrow_json(footer));
  TextColumn column;
  int row_group_lists = 0;
  ThriftReader in(footer);
  in.fields([&](int64_t id) {
    require(id != kEncryption);
    if (id == kSchema) column = choose_column(read_top_level(in), names);
    if (id == kRowGroups) ++row_group_lists;
  });
  require(!column.name.empty() && row_group_lists == 1);
  return column;
}

}  // namespace tokenloom::parquet
