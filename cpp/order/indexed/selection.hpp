#pragma once

#include <atomic>
#include <vector>

#include "order/counts.hpp"
#include "order/workers.hpp"
#include "store/token_documents.hpp"
#include "tokenloom/row.hpp"
#include "tokenloom/source.hpp"

namespace tokenloom {

// Of all that decides which of a source's documents are kept, and how long they are.
uint64_t selection_key(const Source& source);

// Fills `document`. If it is not kept, counts why and returns false.
bool look_up_kept(const Source& source, uint64_t index, Document& document, ReadCounts& counts);

// Cuts a document to fit. If it must be dropped, counts that and returns false.
bool fit_document(const Fit& fit, Document& document, ReadCounts& counts);

// A source's kept documents, each with its BOS and EOS, as one line of tokens. Thread-safe.
//
// The index already holds where each document starts, so the line needs no table unless some are left out. A
// holdout takes one. So do empty documents in a small store; in a large one they keep their places, which a
// row then pads.
class Selection {
 public:
  // Keeps `source`. It remembers up to `most_hints` places in the line, which make later searches shorter.
  // With a `fit` that makes no random choice, it also leaves out what that drops; then only nth() may be
  // used.
  Selection(const Source& source, uint64_t most_hints, Workers& workers, const Fit* fit = nullptr);

  uint64_t documents() const { return documents_; }
  uint64_t tokens() const { return tokens_; }

  // Appends to the row the `count` tokens from `position`, going on at the line's start if it ends. The
  // first `overlap` of them were in the row before, which has counted what is left out among them.
  void read(uint64_t position, uint64_t count, uint64_t overlap, Row& row, ReadCounts& counts) const;
  // The document with this many kept ones before it. Counts those that are left out between it and the next.
  bool nth(uint64_t number, Document& document, ReadCounts& counts) const;

  struct Extent {
    uint64_t number = 0;  // The inverse of nth().
    uint64_t begin = 0;   // In the line.
    uint64_t end = 0;
  };
  Extent extent_of(uint64_t index) const;

 private:
  struct Place {
    uint64_t document = 0;
    uint64_t offset = 0;
  };

  void make_table(Workers& workers);
  bool is_kept(uint64_t index, Document& document, ReadCounts& counts) const;
  bool has_table() const { return group_size_ > 0; }
  Place find(uint64_t position) const {
    return has_table() ? find_in_table(position) : find_in_index(position);
  }
  Place find_in_table(uint64_t position) const;
  Place find_in_index(uint64_t position) const;
  [[noreturn]] void reject_index() const;

  const Source& source_;
  const Fit* const fit_;
  const uint64_t marks_;  // Tokens around each document.
  const uint64_t size_;
  uint64_t documents_;
  uint64_t tokens_;
  std::vector<FileStart> files_;  // Whose `id` counts the marks too.
  // For each stretch of 2^hint_bits_ tokens: one more than a document that a search found there, or 0.
  mutable std::vector<std::atomic<uint64_t>> hints_;
  int hint_bits_ = 0;
  uint64_t group_size_ = 0;
  std::vector<uint64_t> tokens_before_;  // For each group.
  std::vector<uint64_t> documents_before_;
};

}  // namespace tokenloom
