#include "order/streaming/caps.hpp"

#include <algorithm>
#include <cmath>

#include "order/mixture/phases.hpp"
#include "store/token_documents.hpp"

namespace tokenloom {
namespace {

// The order depends on this: whole splits are counted, so that no buffer's size shows.
constexpr uint64_t kSampledBytes = 256 << 20;

// Exact for a small source. For a large one it is scaled up from evenly spaced splits.
double estimate_records(const RecordInput& input, const Workers& workers) {
  uint64_t bytes = 0;
  for (size_t split = 0; split < input.split_count(); ++split) bytes += input.stored_bytes(split);
  const size_t step = bytes / kSampledBytes + 1;
  uint64_t records = 0;
  uint64_t sampled = 0;
  for (size_t split = std::min(step, input.split_count()) / 2; split < input.split_count(); split += step) {
    const std::unique_ptr<RecordReader> reader = input.open(split, {});
    for (RecordBlock block; reader->read(block); workers.check_cancelled()) records += block.records.size();
    sampled += input.stored_bytes(split);
  }
  if (records == 0 || sampled == 0) return 1;
  return static_cast<double>(records) * (static_cast<double>(bytes) / static_cast<double>(sampled));
}

}  // namespace

Caps::Caps(const OrderSetup& setup) : caps_(setup.sources.size()) {
  for (size_t i = 0; setup.mix.phases && i < caps_.size(); ++i) {
    const Phases::Member& member = setup.mix.phases->members()[i];
    if (!member.max_epochs) continue;
    const Source& source = setup.sources[i];
    const auto passes = static_cast<uint64_t>(*member.max_epochs);
    auto records = static_cast<double>(source.documents ? source.documents->size() : member.records);
    if (records == 0 && passes == 0 && source.input) records = estimate_records(*source.input, setup.workers);
    caps_[i] = Cap{passes, *member.max_epochs - std::floor(*member.max_epochs),
                   records / static_cast<double>(setup.mix.lanes)};
  }
}

bool Caps::is_spent(uint32_t source, const SourceProgress& progress) const {
  const std::optional<Cap>& cap = caps_[source];
  const Cursor& cursor = progress.cursor;
  if (!cap || cursor.pass < cap->passes) return false;
  if (cursor.pass > cap->passes || cap->fraction == 0) return true;
  const uint64_t taken = cursor.taken + (cursor.window ? cursor.window->records : 0);
  const uint64_t earlier = progress.counts.records - std::min(progress.counts.records, taken);
  const double records = cap->records > 0 || cursor.pass == 0
                             ? cap->records
                             : static_cast<double>(earlier) / static_cast<double>(cursor.pass);
  return static_cast<int64_t>(taken) >= std::llround(cap->fraction * records);
}

std::optional<uint64_t> Caps::first_unneeded_pass(uint32_t source) const {
  const std::optional<Cap>& cap = caps_[source];
  return cap ? std::optional(cap->passes + (cap->fraction > 0)) : std::nullopt;
}

}  // namespace tokenloom
