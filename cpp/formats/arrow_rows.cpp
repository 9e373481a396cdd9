#include "formats/arrow_rows.hpp"

#include <charconv>
#include <cstring>
#include <optional>

#include "json/json_writer.hpp"
#include "tokenloom/error.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

template <typename T>
T item(const void* buffer, int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const char*>(buffer) + index * static_cast<int64_t>(sizeof value),
              sizeof value);
  return value;
}

bool bit(const void* buffer, int64_t index) {
  return (item<uint8_t>(buffer, index / 8) >> (index % 8) & 1) != 0;
}

// Metadata is a count, then that many keys and values, each after its size.
bool is_json_extension(const char* metadata) {
  if (metadata == nullptr) return false;
  const char* at = metadata + sizeof(int32_t);
  const auto next = [&at] {
    const std::string_view text(at + sizeof(int32_t), static_cast<size_t>(item<int32_t>(at, 0)));
    at = text.data() + text.size();
    return text;
  };
  for (auto left = item<int32_t>(metadata, 0); left > 0; --left) {
    const std::string_view key = next(), value = next();
    if (key == "ARROW:extension:name") return value == "arrow.json";
  }
  return false;
}

// Thrown for one row.
struct NotText {
  const char* column;
};

// A view of one array. Rows count from the array's own offset.
class Column {
 public:
  Column(const ArrowSchema& schema, const ArrowArray& array)
      : array_(array),
        name_(schema.name != nullptr ? schema.name : ""),
        holds_json_(is_json_extension(schema.metadata)) {
    read_format(schema.format);
    append_json_string(name_, key_);
    key_ += ':';
    for (int64_t i = 0; i < schema.n_children; ++i)
      children_.emplace_back(*schema.children[i], *array.children[i]);
    if (schema.dictionary != nullptr) {
      type_ = Type::kDictionary;
      children_.emplace_back(*schema.dictionary, *array.dictionary);
    }
    if (schema.format == std::string_view("+m")) children_[0].type_ = Type::kPair;
  }

  // The string in a struct's only column; none for a null or another type.
  std::optional<std::string_view> only_text(int64_t row) const {
    return children_.size() == 1 ? children_[0].text(row + array_.offset) : std::nullopt;
  }

  void append_json(int64_t row, std::string& out) const {
    const int64_t at = row + array_.offset;
    if (is_null(at)) {
      out += "null";
      return;
    }
    switch (type_) {
      case Type::kBool:
        out += bit(buffer(1), at) ? "true" : "false";
        return;
      case Type::kInteger:
        return code_ == 'L' ? append_json_integer(item<uint64_t>(buffer(1), at), out)
                            : append_json_integer(integer(at), out);
      case Type::kFloat:
        return append_json_double(code_ == 'f' ? item<float>(buffer(1), at) : item<double>(buffer(1), at),
                                  out);
      case Type::kBytes:
        return append_bytes(bytes(at), out);
      case Type::kDictionary:
        return children_[0].append_json(integer(at), out);
      case Type::kList:
        return append_list(at, out);
      default:
        return append_members(at, out);
    }
  }

 private:
  enum class Type : uint8_t { kNull, kBool, kInteger, kFloat, kBytes, kDictionary, kList, kStruct, kPair };
  // Where a string's bytes or a list's items lie.
  enum class Layout : uint8_t { kOffsets, kViews, kFixed };

  void read_format(std::string_view format) {
    const bool is_nested = format.starts_with('+');
    std::string_view rest = format.substr(is_nested ? 1 : 0);
    if (rest.starts_with('v')) {
      layout_ = Layout::kViews;
      rest.remove_prefix(1);
    } else if (rest.starts_with("w:")) {
      layout_ = Layout::kFixed;
      std::from_chars(rest.data() + 2, rest.data() + rest.size(), width_);
      rest = rest.substr(0, 1);
    }
    code_ = rest.size() == 1 ? rest[0] : '?';
    const auto is_any_of = [this](std::string_view codes) {
      return codes.find(code_) != std::string_view::npos;
    };
    if (!is_any_of(is_nested ? "slLwm" : "nbcCsSiIlLfguUzZw")) {
      throw DataError("the column \"" + std::string(name_) +
                      "\" has a type that cannot be read (Arrow format " + std::string(format) +
                      "); cast it to a string, or leave it out");
    }
    type_ = is_nested            ? (code_ == 's' ? Type::kStruct : Type::kList)
            : code_ == 'n'       ? Type::kNull
            : code_ == 'b'       ? Type::kBool
            : is_any_of("fg")    ? Type::kFloat
            : is_any_of("uUzZw") ? Type::kBytes
                                 : Type::kInteger;
  }

  const void* buffer(int64_t index) const { return array_.buffers[index]; }

  bool is_null(int64_t at) const {
    return type_ == Type::kNull || (array_.null_count != 0 && buffer(0) != nullptr && !bit(buffer(0), at));
  }

  int64_t integer(int64_t at) const {
    switch (code_) {
      case 'c':
        return item<int8_t>(buffer(1), at);
      case 'C':
        return item<uint8_t>(buffer(1), at);
      case 's':
        return item<int16_t>(buffer(1), at);
      case 'S':
        return item<uint16_t>(buffer(1), at);
      case 'i':
        return item<int32_t>(buffer(1), at);
      case 'I':
        return item<uint32_t>(buffer(1), at);
      default:
        return item<int64_t>(buffer(1), at);
    }
  }

  // The first byte or item, and how many there are. A capital letter means 64-bit offsets.
  std::pair<int64_t, int64_t> extent(int64_t at) const {
    const auto number = [this](int64_t which, int64_t index) -> int64_t {
      return code_ <= 'Z' ? item<int64_t>(buffer(which), index) : item<int32_t>(buffer(which), index);
    };
    if (layout_ == Layout::kFixed) return {at * width_, width_};
    if (layout_ == Layout::kViews) return {number(1, at), number(2, at)};
    return {number(1, at), number(1, at + 1) - number(1, at)};
  }

  std::string_view bytes(int64_t at) const {
    const auto slice = [this](int64_t which, int64_t first, int64_t size) {
      return size == 0 ? ""
                       : std::string_view(static_cast<const char*>(buffer(which)) + first,
                                          static_cast<size_t>(size));
    };
    if (layout_ != Layout::kViews) {
      const auto [first, size] = extent(at);
      return slice(layout_ == Layout::kFixed ? 1 : 2, first, size);
    }
    // A view is four words: the size, then up to 12 bytes, or else a prefix, a buffer and an offset in it.
    const auto word = [&](int index) { return item<int32_t>(buffer(1), 4 * at + index); };
    return word(0) <= 12 ? slice(1, 16 * at + 4, word(0)) : slice(2 + word(2), word(3), word(0));
  }

  std::optional<std::string_view> text(int64_t row) const {
    const int64_t at = row + array_.offset;
    if (is_null(at) || holds_json_) return std::nullopt;
    if (type_ == Type::kDictionary) return children_[0].text(integer(at));
    return type_ == Type::kBytes ? std::optional(bytes(at)) : std::nullopt;
  }

  void append_bytes(std::string_view value, std::string& out) const {
    if (code_ != 'u' && code_ != 'U' && !utf8::is_valid(value)) throw NotText{name_};
    if (holds_json_) {
      out += value;
    } else {
      append_json_string(value, out);
    }
  }

  void append_list(int64_t at, std::string& out) const {
    const auto [first, count] = extent(at);
    out += '[';
    for (int64_t i = 0; i < count; ++i) {
      if (i > 0) out += ',';
      children_[0].append_json(first + i, out);
    }
    out += ']';
  }

  // A map's entries are [key, value] pairs, since its keys need not be strings.
  void append_members(int64_t at, std::string& out) const {
    out += type_ == Type::kPair ? '[' : '{';
    for (const Column& child : children_) {
      if (&child != children_.data()) out += ',';
      if (type_ != Type::kPair) out += child.key_;
      child.append_json(at, out);
    }
    out += type_ == Type::kPair ? ']' : '}';
  }

  const ArrowArray& array_;
  const char* name_;
  bool holds_json_;
  std::string key_;
  Type type_ = Type::kNull;
  Layout layout_ = Layout::kOffsets;
  char code_ = 0;
  int64_t width_ = 0;
  std::vector<Column> children_;
};

}  // namespace

void copy_arrow_rows(const ArrowSchema& schema, const ArrowArray& batch, bool as_text,
                     uint64_t max_record_bytes, BlockBuilder& blocks) {
  using Kind = RawRecord::Kind;
  const Column rows(schema, batch);
  std::string json;
  for (int64_t row = 0; row < batch.length; ++row) {
    const std::optional<std::string_view> text = as_text ? rows.only_text(row) : std::nullopt;
    try {
      json.clear();
      if (!text) rows.append_json(row, json);
    } catch (const NotText& fault) {
      blocks.add("the column \"" + std::string(fault.column) + "\" holds bytes that are not UTF-8 text",
                 Kind::kBad);
      continue;
    }
    const std::string_view bytes = text.value_or(json);
    if (bytes.size() > max_record_bytes) {
      blocks.add(record_limit_message(max_record_bytes), Kind::kBad);
    } else {
      blocks.add(bytes, text ? Kind::kText : Kind::kJson);
    }
  }
}

}  // namespace tokenloom
