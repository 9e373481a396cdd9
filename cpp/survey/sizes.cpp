#include "survey/sizes.hpp"

#include <algorithm>
#include <mutex>

#include "base/random.hpp"
#include "documents/transform.hpp"
#include "loader/row_format.hpp"
#include "order/encoded_document.hpp"
#include "order/stored_document.hpp"
#include "store/token_documents.hpp"
#include "survey/record_blocks.hpp"

namespace tokenloom {
namespace {

using Status = RecordOutcome::Status;

constexpr uint64_t kSampledStoreParts = 128;
constexpr uint64_t kPartDocuments = 1 << 16;
constexpr uint64_t kPartsPerRelease = 8;
constexpr size_t kLengths = 4096;

// Keeps the lengths whose keys are lowest: an even sample, whichever thread comes first.
class LengthSample {
 public:
  void add(uint64_t key, uint64_t length) {
    if (key > highest_) return;
    kept_.emplace_back(key, length);
    if (kept_.size() == 2 * kLengths) trim();
  }

  void add(const LengthSample& other) {
    for (const auto& [key, length] : other.kept_) add(key, length);
  }

  std::vector<uint64_t> lengths() {
    trim();
    std::ranges::sort(kept_);
    std::vector<uint64_t> lengths;
    lengths.reserve(kept_.size());
    for (const auto& [key, length] : kept_) lengths.push_back(length);
    return lengths;
  }

 private:
  void trim() {
    if (kept_.size() <= kLengths) return;
    std::ranges::nth_element(kept_, kept_.begin() + kLengths);
    highest_ = kept_[kLengths].first;
    kept_.resize(kLengths);
  }

  std::vector<std::pair<uint64_t, uint64_t>> kept_;
  uint64_t highest_ = UINT64_MAX;
};

class PartMeter {
 public:
  PartMeter(const LoaderOptions& options, uint32_t source, uint64_t part, Workers& workers)
      : options_(options),
        source_(options.sources[source]),
        number_(source),
        part_(part),
        workers_(workers),
        fit_(options.format->layout->fit()),
        is_denoised_(options.format->layout->shape().kind == RowShape::Kind::kExamples),
        keys_(hash_values(source, part)) {}

  void measure_stored(uint64_t first, uint64_t end) {
    source_.documents->fetch_index(first, end - first);
    for (uint64_t index = first; index < end; ++index) {
      Document document;
      const Status status = look_up(source_, index, document);
      ++size.records;
      size.extent +=
          status == Status::kHeldOut ? source_.documents->document(index).length : document.id_count;
      if (status == Status::kDocument) add(document);
    }
  }

  // A reader is ahead of its records: far at first, and later by about as much whenever it has just read. So
  // a head is measured from one such moment to another.
  void measure_split(uint64_t limit) {
    const auto reader =
        source_.input->open(part_, {}, std::clamp<uint64_t>(limit / 64, 16 << 10, kReaderBufferBytes));
    std::optional<PartSize> first;
    for (RecordBlock block; reader->read(block);) {
      workers_.check_cancelled();
      add(block.records);
      const uint64_t before = std::exchange(size.extent, reader->stored_bytes_read());
      if (!first && (before == 0 || before == size.extent)) continue;
      if (!first) first = size;
      if (size.extent - first->extent < limit || size.extent >= source_.input->stored_bytes(part_)) continue;
      size = {size.records - first->records,
              size.extent - first->extent,
              false,
              size.tokens - first->tokens,
              size.used_documents - first->used_documents,
              size.used_tokens - first->used_tokens};
      return;
    }
    size.extent = source_.input->stored_bytes(part_);
  }

  PartSize size;
  LengthSample lengths;

 private:
  void add(std::span<const RawRecord> records) {
    std::vector<uint64_t> keys(records.size());
    for (uint64_t& key : keys) key = keys_.next();
    const EncodedRecords encoded = encode_records(*source_.encoder, records, keys);
    size.records += records.size();
    visit_outcomes(source_, part_, records, encoded, options_.mix.skip_bad_records,
                   [&](size_t row, uint64_t) {
                     if (encoded.outcomes[row].status != Status::kDocument) return;
                     Document document = document_of(source_, encoded, row);
                     add(document);
                   });
  }

  void add(Document& document) {
    if (source_.excludes(document)) return;
    size.tokens += document.full_length();
    document.source = number_;
    document.key = keys_.next();
    const DocumentTransform* transform = options_.mix.transform.get();
    if (is_denoised_) transform->apply(document);
    if (!fit_.apply(document)) return;
    ++size.used_documents;
    size.used_tokens += static_cast<double>(document.length);
    if (transform && document.length == document.full_length()) {
      const DocumentTransform::Growth growth = transform->growth(number_);
      size.used_tokens += growth.rate * static_cast<double>(growth.tokens);
    }
    lengths.add(document.key, document.length);
  }

  const LoaderOptions& options_;
  const Source& source_;
  const uint32_t number_;
  const uint64_t part_;
  Workers& workers_;
  const Fit& fit_;
  const bool is_denoised_;
  Random keys_;
};

uint64_t part_count(const Source& source, uint64_t limit) {
  if (!source.documents) return source.input->split_count();
  const uint64_t size = source.documents->size();
  return size > limit ? kSampledStoreParts : (size + kPartDocuments - 1) / kPartDocuments;
}

// A sampled part lies anywhere in its share of the store, so that no rhythm in the store misleads it.
std::pair<uint64_t, uint64_t> stored_part(uint64_t size, uint64_t limit, uint64_t part) {
  if (size <= limit) return {part * kPartDocuments, std::min(size, (part + 1) * kPartDocuments)};
  const uint64_t begin = size * part / kSampledStoreParts;
  const uint64_t room = size * (part + 1) / kSampledStoreParts - begin;
  const uint64_t count = std::min(room, limit / kSampledStoreParts);
  const uint64_t first = begin + Random(part).below(room - count + 1);
  return {first, first + count};
}

}  // namespace

std::vector<SourceSample> sample_sources(const LoaderOptions& options, std::span<const uint64_t> limits,
                                         JobControl& control) {
  const size_t count = options.sources.size();
  std::vector<SourceSample> samples(count);
  std::vector<std::pair<uint32_t, uint64_t>> parts;
  bool is_remote = false;
  for (uint32_t number = 0; number < count; ++number) {
    const Source& source = options.sources[number];
    samples[number].parts.resize(part_count(source, limits[number]));
    for (uint64_t part = 0; part < samples[number].parts.size(); ++part) parts.emplace_back(number, part);
    is_remote |= source.documents && source.documents->is_remote();
  }
  std::vector<LengthSample> lengths(count);
  std::mutex mutex;
  control.total = parts.size();
  control.in_parallel(parts.size(), is_remote, [&](uint64_t job) {
    const auto [number, part] = parts[job];
    PartMeter meter(options, number, part, control.workers);
    if (const auto& documents = options.sources[number].documents) {
      const auto [first, end] = stored_part(documents->size(), limits[number], part);
      meter.measure_stored(first, end);
      // Each look into an index may leave megabytes of it resident.
      if ((samples[number].parts.size() - part) % kPartsPerRelease == 1) documents->release();
    } else {
      meter.measure_split(limits[number]);
    }
    samples[number].parts[part] = meter.size;
    ++control.done;
    const std::lock_guard lock(mutex);
    lengths[number].add(meter.lengths);
  });
  for (size_t number = 0; number < count; ++number) samples[number].lengths = lengths[number].lengths();
  return samples;
}

}  // namespace tokenloom
