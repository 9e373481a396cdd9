#pragma once

#include <memory>
#include <string>

#include "io/mapped_file.hpp"

namespace tokenloom::megatron {

// A .bin file of ids, and the .idx file that cuts them into sequences and groups those into documents. After
// its header, the index holds each sequence's length, then the byte at which each starts, then the marks: the
// sequence at which each document starts. Thread-safe. Every error is a DataError that names a file.
class Pair {
 public:
  struct Ids {
    uint64_t first = 0;
    uint64_t count = 0;
  };

  // `prefix` lacks the extension.
  Pair(std::string prefix, MappedFile::Access access);

  const std::string& prefix() const { return prefix_; }
  uint64_t documents() const { return documents_; }
  uint64_t tokens() const { return bin_->size() / id_bytes_; }
  size_t id_bytes() const { return id_bytes_; }
  // How many sequences follow the last mark. They are read as one more document.
  uint64_t unmarked_sequences() const { return unmarked_sequences_; }

  // Touches only the index.
  Ids find(uint64_t document) const;
  void prefetch_index(uint64_t document) const;
  void view(Ids ids, BytesVisitor visit) const;
  void prefetch(Ids ids) const { bin_->prefetch(ids.first * id_bytes_, ids.count * id_bytes_); }
  void release() const;

 private:
  // Bytes of the .bin file.
  struct Span {
    uint64_t begin = 0;
    uint64_t end = 0;
  };

  template <typename T>
  T load(uint64_t offset) const;
  uint64_t start_offset(uint64_t sequence) const;
  uint64_t mark_offset(uint64_t mark) const;
  uint64_t first_sequence(uint64_t document) const;
  Span span_of(uint64_t sequence) const;
  void read_header();
  void check_ends();
  [[noreturn]] void reject(const std::string& cause, const char* extension = ".idx") const;

  std::string prefix_;
  std::unique_ptr<const RandomAccessFile> index_;
  std::unique_ptr<const RandomAccessFile> bin_;
  size_t id_bytes_ = 0;
  uint64_t sequences_ = 0;
  uint64_t marks_ = 0;
  uint64_t documents_ = 0;
  uint64_t unmarked_sequences_ = 0;
};

}  // namespace tokenloom::megatron
