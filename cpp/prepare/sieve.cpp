#include "prepare/sieve.hpp"

#include <numeric>

#include "base/hash.hpp"
#include "base/interruption.hpp"

namespace tokenloom {
namespace {

constexpr uint64_t kSiftedTokens = 1 << 18;

// Of each document's ids, with their loss mask.
std::vector<uint64_t> hash_tokens(const BatchReader& reader, std::span<const BatchReader::Place> places) {
  const Framing bare = {reader.store().id_bytes(), {}, {}};
  std::vector<uint64_t> hashes;
  for (; !places.empty(); check_interruption()) {
    size_t count = 0;
    for (uint64_t tokens = 0; count < places.size() && tokens < kSiftedTokens;)
      tokens += places[count++].length();
    const DocumentBatch batch = reader.read(places.first(count), bare);
    for (size_t row = 0; row < count; ++row) {
      hashes.push_back(hash_bytes(
          {batch.ids.data() + batch.begin(row) * bare.id_bytes, batch.length(row) * bare.id_bytes}));
    }
    places = places.subspan(count);
  }
  return hashes;
}

}  // namespace

Sieve::Sieve(std::shared_ptr<const BatchReader> reader, std::shared_ptr<const IdList> excluded,
             bool drops_duplicates)
    : reader_(std::move(reader)),
      excluded_(std::move(excluded)),
      seen_(drops_duplicates ? reader_->store().size() * 4 / 3 + 1 : 0),
      kept_((reader_->store().size() + 63) / 64) {}

bool Sieve::is_new(uint64_t id, uint64_t tokens_hash) {
  const Text text = {static_cast<uint32_t>(id >> 32), static_cast<uint32_t>(id),
                     static_cast<uint32_t>(tokens_hash) | 1};
  size_t slot = hash_values(id, text.tokens_hash) % seen_.size();
  for (; seen_[slot].tokens_hash != 0; slot = slot + 1 == seen_.size() ? 0 : slot + 1) {
    if (seen_[slot] == text) return false;
  }
  seen_[slot] = text;
  return true;
}

Sieve::Counts Sieve::sift(uint64_t count) {
  std::vector<uint64_t> numbers(std::min(count, reader_->store().size() - next_));
  std::iota(numbers.begin(), numbers.end(), next_);
  const std::vector<BatchReader::Place> places = reader_->find(numbers);
  const std::vector<uint64_t> hashes =
      seen_.empty() ? std::vector<uint64_t>() : hash_tokens(*reader_, places);
  Counts counts;
  for (size_t i = 0; i < places.size(); ++i, ++next_) {
    const uint64_t id = places[i].entry.text_hash;
    const bool is_excluded = excluded_ && excluded_->contains(id);
    if (is_excluded || (!seen_.empty() && !is_new(id, hashes[i]))) {
      ++(is_excluded ? counts.excluded : counts.duplicates);
      counts.empty += places[i].length() == 0;
      continue;
    }
    kept_[next_ / 64] |= uint64_t{1} << (next_ % 64);
    ++counts.documents;
    counts.tokens += places[i].length();
  }
  return counts;
}

}  // namespace tokenloom
