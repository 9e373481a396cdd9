#pragma once

#include <string>
#include <string_view>

namespace tokenloom {

// A whole file, mapped read-only. It holds no file descriptor.
class MappedFile {
 public:
  enum class Access { kDefault, kRandom };

  // Throws DataError, naming the path.
  explicit MappedFile(const std::string& path, Access access = Access::kDefault);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return {static_cast<const char*>(data_), size_}; }

 private:
  void* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace tokenloom
