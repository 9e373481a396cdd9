#include "formats/parquet/thrift.hpp"

#include <algorithm>

#include "formats/parquet/bytes.hpp"

namespace tokenloom::parquet {
namespace {

constexpr int kMaxDepth = 32;

int64_t take_zigzag(std::string_view& bytes) {
  const uint64_t folded = take_varint(bytes);
  return static_cast<int64_t>(folded >> 1 ^ -(folded & 1));
}

}  // namespace

void ThriftReader::take_as(Type first, Type last) {
  require(next_ >= first && next_ <= last);
  next_ = Type::kNone;
}

void ThriftReader::fields(const std::function<void(int64_t)>& on_field) {
  take_as(Type::kStruct, Type::kStruct);
  require(++depth_ < kMaxDepth);
  int64_t id = 0;
  while (const uint64_t head = take_little_endian(bytes_, 1)) {
    id = head >= 16 ? id + static_cast<int64_t>(head / 16) : static_cast<int16_t>(take_zigzag(bytes_));
    next_ = static_cast<Type>(head % 16);
    require(next_ != Type::kNone);
    on_field(id);
    skip();
  }
  --depth_;
}

void ThriftReader::items(const std::function<void()>& on_item) {
  take_as(Type::kList, Type::kSet);
  require(++depth_ < kMaxDepth);
  const uint64_t head = take_little_endian(bytes_, 1);
  // Only a field's type holds its truth value. In a list each takes a byte.
  const auto type = std::max(static_cast<Type>(head % 16), Type::kByte);
  for (uint64_t left = head / 16 < 15 ? head / 16 : take_varint(bytes_); left > 0; --left) {
    next_ = type;
    on_item();
    skip();
  }
  --depth_;
}

bool ThriftReader::boolean() {
  const bool value = next_ == Type::kTrue;
  take_as(Type::kTrue, Type::kFalse);
  return value;
}

int64_t ThriftReader::integer() {
  take_as(Type::kInt16, Type::kInt64);
  return take_zigzag(bytes_);
}

uint64_t ThriftReader::count() {
  const int64_t value = integer();
  require(value >= 0);
  return static_cast<uint64_t>(value);
}

std::string_view ThriftReader::binary() {
  take_as(Type::kBinary, Type::kBinary);
  return take_bytes(bytes_, take_varint(bytes_));
}

void ThriftReader::skip() {
  switch (next_) {
    case Type::kNone:
    case Type::kTrue:
    case Type::kFalse:
      break;
    case Type::kByte:
    case Type::kDouble:
      take_bytes(bytes_, next_ == Type::kByte ? 1 : sizeof(double));
      break;
    case Type::kBinary:
      binary();
      break;
    case Type::kList:
    case Type::kSet:
      items([] {});
      break;
    case Type::kStruct:
      fields([](int64_t /*id*/) {});
      break;
    default:
      integer();  // It refuses a map, of which Parquet has none.
  }
  next_ = Type::kNone;
}

}  // namespace tokenloom::parquet
