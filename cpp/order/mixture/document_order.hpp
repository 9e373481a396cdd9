#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace tokenloom {

// Which stored document stands at each position of an output. It keeps no table and no state, so any
// stretch of the output can be written alone.
class DocumentOrder {
 public:
  struct Source {
    uint64_t first = 0;  // Its documents are [first, first + size).
    uint64_t size = 0;
    uint64_t draws = 0;  // Each pass over it ends before the next begins.
  };

  // Spreads each source's draws evenly over the output. With `shuffle`, each pass has an order of its own.
  DocumentOrder(std::vector<Source> sources, bool shuffle, uint64_t seed);

  uint64_t size() const { return size_; }
  // Precondition: begin <= end <= size().
  std::vector<uint64_t> documents(uint64_t begin, uint64_t end) const;

 private:
  std::vector<uint64_t> draws_before(uint64_t position) const;
  uint64_t draw(const Source& source, uint64_t ordinal) const;

  std::vector<Source> sources_;
  bool shuffle_;
  uint64_t seed_;
  uint64_t size_ = 0;
};

}  // namespace tokenloom
