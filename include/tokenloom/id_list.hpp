#pragma once

#include <cstdint>
#include <vector>

#include "record.hpp"

namespace tokenloom {

// A set of documents, by Document::identity. It takes 8 bytes for each.
class IdList {
 public:
  explicit IdList(std::vector<uint64_t> ids);
  // From lines of 16 hexadecimal digits. Throws DataError at any other line that is not blank.
  static IdList read(const RecordInput& lines);

  bool contains(uint64_t id) const;
  const std::vector<uint64_t>& sorted() const { return ids_; }

 private:
  std::vector<uint64_t> ids_;
};

}  // namespace tokenloom
