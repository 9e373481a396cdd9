#pragma once

#include <memory>
#include <vector>

#include "store/batch_reader.hpp"
#include "tokenloom/id_list.hpp"

namespace tokenloom {

// Goes once through a job's tokenized documents, in input order, and finds those that its output leaves out.
// It runs after tokenizing, so neither the threads nor a resume can change which copy is the first.
class Sieve {
 public:
  struct Counts {
    uint64_t documents = 0;  // These two are of those that are kept.
    uint64_t tokens = 0;
    uint64_t excluded = 0;
    uint64_t duplicates = 0;
    uint64_t empty = 0;  // Among those that are left out.
  };

  // `excluded` may be null. With `drops_duplicates` it takes 16 bytes for each document.
  Sieve(std::shared_ptr<const BatchReader> reader, std::shared_ptr<const IdList> excluded,
        bool drops_duplicates);

  // Judges the next `count` documents.
  Counts sift(uint64_t count);
  // A bit for each document, from the lowest, which is set if it is kept.
  const std::vector<uint64_t>& kept() const { return kept_; }

 private:
  // Among a billion texts, two may well share an id, so a copy must have the same tokens too.
  struct Text {
    uint32_t id_high = 0;
    uint32_t id_low = 0;
    uint32_t tokens_hash = 0;  // Never 0, which marks a free slot.

    bool operator==(const Text&) const = default;
  };

  bool is_new(uint64_t id, uint64_t tokens_hash);

  const std::shared_ptr<const BatchReader> reader_;
  const std::shared_ptr<const IdList> excluded_;
  std::vector<Text> seen_;  // An open hash table, which is at most three quarters full.
  std::vector<uint64_t> kept_;
  uint64_t next_ = 0;
};

}  // namespace tokenloom
