#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace tokenloom::parquet {

// Reads Thrift's compact protocol, in which Parquet's footer and page headers are written.
// It stands before one value, at first a struct. Taking that as the wrong type throws DataError.
class ThriftReader {
 public:
  explicit ThriftReader(std::string_view bytes) : bytes_(bytes) {}

  // Each calls back before every member. A member that the callback does not take is skipped.
  void fields(const std::function<void(int64_t id)>& on_field);
  void items(const std::function<void()>& on_item);

  bool boolean();
  int64_t integer();
  uint64_t count();  // An integer that is not negative.
  std::string_view binary();

  std::string_view rest() const { return bytes_; }

 private:
  enum class Type : uint8_t {
    kNone,
    kTrue,
    kFalse,
    kByte,
    kInt16,
    kInt32,
    kInt64,
    kDouble,
    kBinary,
    kList,
    kSet,
    kMap,
    kStruct
  };

  void take_as(Type first, Type last);
  void skip();

  std::string_view bytes_;
  Type next_ = Type::kStruct;
  int depth_ = 0;
};

}  // namespace tokenloom::parquet
