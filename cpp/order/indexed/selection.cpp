#include "order/indexed/selection.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/hash.hpp"
#include "order/indexed/index_table.hpp"
#include "order/stored_document.hpp"

namespace tokenloom {
namespace {

using Status = RecordOutcome::Status;

constexpr uint64_t kSmallStoreDocuments = 1 << 20;
constexpr uint64_t kLeastGroupSize = 32;
constexpr uint64_t kMostGroups = 1 << 21;

}  // namespace

uint64_t selection_key(const Source& source) {
  return hash_values(std::bit_cast<uint64_t>(source.holdout.fraction),
                     source.holdout.validation + 2 * source.holds_out_by_prompt, source.bos.has_value(),
                     source.eos.has_value(), source.held_eos.value_or(UINT32_MAX));
}

bool look_up_kept(const Source& source, uint64_t index, Document& document, ReadCounts& counts) {
  const Status status = look_up(source, index, document);
  counts.held_out += status == Status::kHeldOut;
  counts.empty += status == Status::kEmpty;
  counts.records += status != Status::kDocument;
  return status == Status::kDocument;
}

bool fit_document(const Fit& fit, Document& document, ReadCounts& counts) {
  if (fit.apply(document)) return true;
  ++counts.records;
  ++counts.dropped_documents;
  counts.dropped_tokens += document.full_length();
  counts.tokens += document.full_length();
  counts.bytes += document.text_bytes;
  return false;
}

bool Selection::is_kept(uint64_t index, Document& document, ReadCounts& counts) const {
  return look_up_kept(source_, index, document, counts) && (!fit_ || fit_document(*fit_, document, counts));
}

Selection::Selection(const Source& source, uint64_t most_hints, Workers& workers, const Fit* fit)
    : source_(source),
      fit_(fit),
      marks_(uint64_t{source.bos.has_value()} + source.eos.has_value()),
      size_(source.documents->size()),
      documents_(size_),
      tokens_(source.documents->token_count() + marks_ * size_) {
  if (fit || source.holdout.active() || source.marks_vary ||
      (source.has_empty && size_ <= kSmallStoreDocuments)) {
    make_table(workers);
    if (has_table()) return;
  }
  files_ = source.documents->file_starts();
  for (FileStart& file : files_) file.id += marks_ * file.document;
  hint_bits_ = static_cast<int>(std::bit_width(tokens_ / (1 + std::min(most_hints, size_))));
  hints_ = std::vector<std::atomic<uint64_t>>((tokens_ >> hint_bits_) + 1);
}

void Selection::make_table(Workers& workers) {
  const uint64_t group_size = std::max(kLeastGroupSize, std::bit_ceil(size_ / kMostGroups));
  const auto measure = [this](uint64_t first, uint64_t end, std::span<uint64_t> amounts) {
    ReadCounts uncounted;
    for (Document document; first < end; ++first) {
      if (!is_kept(first, document, uncounted)) continue;
      amounts[0] += document.full_length();
      ++amounts[1];
    }
  };
  auto table = index_table(
      source_, {hash_values(selection_key(source_), fit_ ? fit_->limit : 0), group_size, 2, measure},
      workers);
  if (table[0].back() == tokens_ && table[1].back() == documents_)
    return;  // The index serves, and is faster.
  group_size_ = group_size;
  tokens_before_ = std::move(table[0]);
  documents_before_ = std::move(table[1]);
  tokens_ = tokens_before_.back();
  documents_ = documents_before_.back();
}

void Selection::reject_index() const {
  throw DataError(
      "the index of source '" + source_.name +
      "' does not add up to its tokens: it is damaged, or has changed. `tokenloom verify` checks a store");
}

Selection::Place Selection::find_in_table(uint64_t position) const {
  const size_t group = last_at_most(tokens_before_, position);
  position -= tokens_before_[group];
  Document document;
  for (uint64_t index = group * group_size_; index < std::min(size_, (group + 1) * group_size_); ++index) {
    if (look_up(source_, index, document) != Status::kDocument) continue;
    if (position < document.full_length()) return {index, position};
    position -= document.full_length();
  }
  reject_index();
}

// Guessing from the mean length takes a few reads, the later ones near each other, where halving would take
// twenty. The mean is that between the last two guesses, since a file's documents may be longer in one part
// than another.
Selection::Place Selection::find_in_index(uint64_t position) const {
  constexpr int kGuesses = 10;
  constexpr double kDocumentsForMean = 16;
  const auto file = std::ranges::upper_bound(files_, position, {}, &FileStart::id) - 1;
  FileStart low = file[0];
  FileStart high = file[1];
  const auto distance = [](uint64_t from, uint64_t to) {
    return static_cast<double>(static_cast<int64_t>(to - from));
  };
  std::atomic<uint64_t>& hint = hints_[position >> hint_bits_];
  const uint64_t hinted = hint.load(std::memory_order_relaxed) - 1;
  FileStart last = low;
  double density = distance(low.document, high.document) / distance(low.id, high.id);
  for (int step = 0; low.document < high.document && low.id <= position && position < high.id; ++step) {
    const double span = distance(low.document, high.document);
    double guess = distance(low.document, last.document) + distance(last.id, position) * density;
    if (guess < 0 || guess >= span) guess = distance(low.id, position) / distance(low.id, high.id) * span;
    uint64_t index =
        std::min(low.document + static_cast<uint64_t>(step < kGuesses ? guess : span / 2), high.document - 1);
    if (step == 0 && low.document <= hinted && hinted < high.document) index = hinted;
    const StoredDocument found = source_.documents->document(index);
    const uint64_t begin = file->id + found.ids.id + marks_ * (index - file->document);
    const uint64_t end = begin + found.length + marks_;
    if (begin <= position && position < end) {
      hint.store(index + 1, std::memory_order_relaxed);
      return {index, position - begin};
    }
    const FileStart edge = position < begin ? FileStart{index, begin} : FileStart{index + 1, end};
    (position < begin ? high : low) = edge;
    const double documents = distance(last.document, edge.document);
    if (std::abs(documents) >= kDocumentsForMean && edge.id != last.id)
      density = documents / distance(last.id, edge.id);
    last = edge;
  }
  reject_index();
}

void Selection::read(uint64_t position, uint64_t count, uint64_t overlap, Row& row,
                     ReadCounts& counts) const {
  auto [index, skip] = find(position);
  row.pieces.reserve(4);
  for (uint64_t seen = 0, done = 0; done < count || (has_table() && skip == 0);
       ++seen, index = index + 1 == size_ ? 0 : index + 1) {
    if (seen > size_ + 1) reject_index();
    // One that is left out counts with the token before it, or with its own first if it keeps its place.
    const bool is_new = skip == 0 && (has_table() ? done > overlap : done >= overlap);
    Document document;
    ReadCounts uncounted;
    const bool is_kept = look_up_kept(source_, index, document, is_new ? counts : uncounted);
    if (!is_kept && has_table()) continue;
    // A row that ends with a document goes on only to count those that are left out after it.
    if (done == count) break;
    const uint64_t rest = document.full_length() - skip;
    const uint64_t length = std::min(count - done, rest);
    const uint64_t again = std::min(length, overlap - std::min(overlap, done));
    document.length = document.full_length();
    if (is_kept) row.pieces.push_back({std::move(document), skip, length, again, skip == 0 && again == 0});
    done += length;
    skip = length < rest ? skip + length : 0;
  }
}

bool Selection::nth(uint64_t number, Document& document, ReadCounts& counts) const {
  if (!has_table()) return look_up_kept(source_, number, document, counts);
  const size_t group = last_at_most(documents_before_, number);
  number -= documents_before_[group];
  uint64_t index = group * group_size_;
  for (ReadCounts uncounted; index < size_; ++index) {
    if (is_kept(index, document, uncounted) && number-- == 0) break;
  }
  if (index == size_) reject_index();
  for (Document next; !is_kept(++index % size_, next, counts);) {
  }
  return true;
}

Selection::Extent Selection::extent_of(uint64_t index) const {
  if (!has_table()) {
    const FileStart& file = std::ranges::upper_bound(files_, index, {}, &FileStart::document)[-1];
    const StoredDocument found = source_.documents->document(index);
    const uint64_t begin = file.id + found.ids.id + marks_ * (index - file.document);
    return {index, begin, begin + found.length + marks_};
  }
  const uint64_t group = index / group_size_;
  Extent extent = {documents_before_[group], tokens_before_[group], tokens_before_[group]};
  ReadCounts uncounted;
  for (uint64_t next = group * group_size_; next <= index; ++next) {
    Document document;
    if (!is_kept(next, document, uncounted)) continue;
    extent.end += document.full_length();
    if (next < index) extent = {extent.number + 1, extent.end, extent.end};
  }
  return extent;
}

}  // namespace tokenloom
