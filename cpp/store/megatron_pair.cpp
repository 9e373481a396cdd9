#include "store/megatron_pair.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "store/megatron.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom::megatron {

Pair::Pair(std::string prefix, MappedFile::Access access)
    : prefix_(std::move(prefix)),
      index_(map_local_file(prefix_ + ".idx", access)),
      bin_(map_local_file(prefix_ + ".bin", access)) {
  read_header();
  check_ends();
  release();  // Of thousands of pairs, a run may never come to most.
}

template <typename T>
T Pair::load(uint64_t offset) const {
  T value;
  try {
    index_->view(offset, sizeof value,
                 [&value](const char* bytes) { std::memcpy(&value, bytes, sizeof value); });
  } catch (const DataError& error) {
    reject(error.what());
  }
  return value;
}

void Pair::read_header() {
  using Magic = std::array<char, kMagic.size()>;
  if (index_->size() < kHeaderBytes || !std::ranges::equal(load<Magic>(0), kMagic) ||
      load<uint64_t>(9) != 1) {
    throw DataError(prefix_ + ".idx: not a Megatron index of version 1");
  }
  const auto code = load<uint8_t>(17);
  if (code != kUint16Code && code != kInt32Code) {
    throw DataError(prefix_ + ".idx: its ids have type code " + std::to_string(code) +
                    ", and only uint16 (8) and int32 (4) can be read");
  }
  id_bytes_ = code == kUint16Code ? 2 : 4;
  sequences_ = load<uint64_t>(18);
  marks_ = load<uint64_t>(26);
  if (std::max(sequences_, marks_) > index_->size() || mark_offset(marks_) > index_->size()) {
    reject("the .idx file is cut short");
  }
}

// What lies between the ends is checked as it is read.
void Pair::check_ends() {
  const uint64_t listed = sequences_ > 0 ? span_of(sequences_ - 1).end : 0;
  if (listed != bin_->size()) {
    reject("its last sequence ends at byte " + std::to_string(listed) + ", but the .bin file has " +
           std::to_string(bin_->size()) +
           " bytes, so some would never be read. The index may stop part-way, " +
           "or .bin files were joined, where a folder of pairs would do");
  }
  if ((sequences_ > 0 && span_of(0).begin != 0) || first_sequence(0) != 0) {
    reject("its first document does not start where the .bin file does");
  }
  // A writer that never ends a document leaves one mark: then each sequence is a document.
  documents_ = sequences_;
  if (marks_ <= 1) return;
  unmarked_sequences_ = sequences_ - std::min(sequences_, first_sequence(marks_ - 1));
  documents_ = marks_ - 1 + (unmarked_sequences_ > 0 ? 1 : 0);
}

uint64_t Pair::start_offset(uint64_t sequence) const { return kHeaderBytes + 4 * sequences_ + 8 * sequence; }
uint64_t Pair::mark_offset(uint64_t mark) const { return start_offset(sequences_) + 8 * mark; }

uint64_t Pair::first_sequence(uint64_t document) const {
  if (marks_ <= 1) return document;
  return document < marks_ ? load<uint64_t>(mark_offset(document)) : sequences_;
}

Pair::Span Pair::span_of(uint64_t sequence) const {
  const uint64_t length_offset = kHeaderBytes + 4 * sequence;
  const bool is_last = sequence + 1 == sequences_;
  using Starts = std::array<uint64_t, 2>;
  const auto [begin, next] =
      is_last ? Starts{load<uint64_t>(start_offset(sequence))} : load<Starts>(start_offset(sequence));
  const uint64_t bytes = uint64_t{load<uint32_t>(length_offset)} * id_bytes_;
  const uint64_t limit = bin_->size();
  if (begin > limit || bytes > limit - begin || (begin & (id_bytes_ - 1)) != 0) {
    reject("the .idx file points outside the .bin file, which may be cut short");
  }
  if (!is_last && next != begin + bytes) {
    reject("sequence " + std::to_string(sequence) + " ends at byte " + std::to_string(begin + bytes) +
           ", but the next starts at byte " + std::to_string(static_cast<int64_t>(next)) +
           ", so tokens would be repeated or left out");
  }
  return {begin, begin + bytes};
}

Pair::Ids Pair::find(uint64_t document) const {
  const uint64_t first = first_sequence(document);
  const uint64_t stop = first_sequence(document + 1);
  if (first > stop || stop > sequences_) reject("its marks of documents go backwards, or past the sequences");
  if (first == stop) return {};
  Span span = span_of(first);
  for (uint64_t sequence = first + 1; sequence < stop; ++sequence) span.end = span_of(sequence).end;
  if (span.end < span.begin) reject("the .idx file changed while it was being read");
  const int shift = id_bytes_ == 2 ? 1 : 2;
  return {span.begin >> shift, (span.end - span.begin) >> shift};
}

void Pair::prefetch_index(uint64_t document) const {
  if (document + 1 < marks_) index_->prefetch(mark_offset(document), 16);
  if (document + 1 >= sequences_) return;
  // Most files have one sequence for each document.
  index_->prefetch(kHeaderBytes + 4 * document, 4);
  index_->prefetch(start_offset(document), 16);
}

void Pair::view(Ids ids, BytesVisitor visit) const {
  try {
    bin_->view(ids.first * id_bytes_, ids.count * id_bytes_, visit);
  } catch (const DataError& error) {
    reject(error.what(), ".bin");
  }
}

void Pair::release() const {
  index_->release();
  bin_->release();
}

void Pair::reject(const std::string& cause, const char* extension) const {
  throw DataError(prefix_ + extension + ": the pair is damaged or was replaced: " + cause +
                  ". Copy or make both files again.");
}

}  // namespace tokenloom::megatron
