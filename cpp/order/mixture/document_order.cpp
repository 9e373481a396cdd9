#include "order/mixture/document_order.hpp"

#include <algorithm>

#include "base/random.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

// Each block holds every source's exact share, in random turns: regular turns would give a trainer's even
// ranks one source and its odd ranks the other.
constexpr uint64_t kBlock = 64;

}  // namespace

DocumentOrder::DocumentOrder(std::vector<Source> sources, bool shuffle, uint64_t seed)
    : sources_(std::move(sources)), shuffle_(shuffle), seed_(seed) {
  std::erase_if(sources_, [](const Source& source) { return source.draws == 0; });
  for (const Source& source : sources_) {
    if (source.size == 0) throw DataError("cannot draw from an input that has no document");
    size_ += source.draws;
  }
}

std::vector<uint64_t> DocumentOrder::draws_before(uint64_t position) const {
  // Each source takes its share of what the earlier ones left. Both that share and the rest grow with
  // `position`, so no count ever steps back.
  std::vector<uint64_t> draws;
  draws.reserve(sources_.size());
  uint64_t total = size_;
  for (const Source& source : sources_) {
    draws.push_back(static_cast<uint64_t>(static_cast<__uint128_t>(position) * source.draws / total));
    position -= draws.back();
    total -= source.draws;
  }
  return draws;
}

uint64_t DocumentOrder::draw(const Source& source, uint64_t ordinal) const {
  const uint64_t place = ordinal % source.size;
  if (!shuffle_) return source.first + place;
  const uint64_t key = hash_values(seed_, Purpose::kPrepareShuffle, source.first, ordinal / source.size);
  return source.first + Permutation(source.size, key)[place];
}

std::vector<uint64_t> DocumentOrder::documents(uint64_t begin, uint64_t end) const {
  std::vector<uint64_t> result;
  result.reserve(end - begin);
  std::vector<size_t> turns;
  uint64_t position = begin / kBlock * kBlock;
  std::vector<uint64_t> drawn = draws_before(position);
  while (position < end) {
    const std::vector<uint64_t> due = draws_before(std::min(position + kBlock, size_));
    turns.clear();
    for (size_t i = 0; i < sources_.size(); ++i) turns.insert(turns.end(), due[i] - drawn[i], i);
    Random(hash_values(seed_, Purpose::kMix, position)).shuffle(std::span(turns));
    for (const size_t turn : turns) {
      if (position >= begin && position < end) result.push_back(draw(sources_[turn], drawn[turn]));
      ++drawn[turn];
      ++position;
    }
  }
  return result;
}

}  // namespace tokenloom
