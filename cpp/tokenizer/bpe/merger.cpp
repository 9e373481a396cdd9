#include "tokenizer/bpe/merger.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "simd/dispatch.hpp"

namespace tokenloom {
namespace {

constexpr size_t kBatchWords = 64;
constexpr size_t kMostPlaces = 64;
constexpr uint32_t kNoMerge = UINT32_MAX;

// 0 to 63, except that place 0 never merges.
constexpr auto kPlaces = [] {
  std::array<uint32_t, kMostPlaces> places = {kNoMerge};
  std::iota(places.begin() + 1, places.end(), 1);
  return places;
}();

// Read from kMostPlaces - size, this is kNoMerge from a word's last symbol on.
constexpr auto kBeyond = [] {
  std::array<uint32_t, 2 * kMostPlaces> masks{};
  std::fill(masks.begin() + kMostPlaces, masks.end(), kNoMerge);
  return masks;
}();

// Writes 16 values, each the OR of those at the same place in all `sources`.
template <typename... Sources>
TOKENLOOM_INLINE inline void combine(uint32_t* target, const Sources*... sources) {
  using Sixteen [[gnu::vector_size(64), gnu::aligned(4), gnu::may_alias]] = uint32_t;
  *reinterpret_cast<Sixteen*>(target) = (*reinterpret_cast<const Sixteen*>(sources) | ...);
}

// A merge's rank, with room below it for a place, or kNoMerge if `slot` holds another pair.
TOKENLOOM_INLINE inline uint32_t priority(const Merge* slot, uint64_t pair) {
  return slot->rank * uint32_t{kMostPlaces} | (simd::as_number(simd::load<uint64_t>(slot) == pair) - 1);
}

// The symbols of a batch's words, end to end from place 1, and the merge of each with the next. One loop over
// them all is faster than one for each word, whose end the CPU would mispredict.
struct FirstMerges {
  static constexpr size_t kRoom = (kBatchWords + 2) * kMostPlaces;

  TOKENLOOM_INLINE void look_up(size_t end, const MergeTable::View& table) {
    for (size_t at = 1; at < end; ++at) table.prefetch_group(simd::load<uint64_t>(ids + at));
    for (size_t at = 1; at < end; ++at) {
      slots[at] = table.slot(simd::load<uint64_t>(ids + at));
      __builtin_prefetch(slots[at]);
    }
    for (size_t at = 1; at < end; ++at) {
      const Merge* slot = slots[at];
      merged[at] = slot->merged;
      priorities[at] = priority(slot, simd::load<uint64_t>(ids + at));
    }
  }

  TokenId ids[kRoom] = {};
  TokenId merged[kRoom] = {};
  uint32_t priorities[kRoom] = {};
  const Merge* slots[kRoom] = {};
};

// Words of up to `Places` - 2 symbols. Those are at places 1 and up, between two tokens that merge with
// nothing.
template <size_t Places>
class Batch {
 public:
  static constexpr size_t kMaxSymbols = Places - 2;

  TOKENLOOM_INLINE void clear() { word_count_ = taken_ = 0; }

  TOKENLOOM_INLINE void add(const FirstMerges& first, size_t start, uint32_t size) {
    Word& word = words_[word_count_];
    active_[word_count_++] = &word;
    const size_t before = start - 1;
    for (size_t at = 0; at < Places; at += 16) {
      combine(word.merged + at, first.merged + before + at);
      combine(word.ids + at, first.ids + before + at);
      combine(word.priorities + at, first.priorities + before + at, &kPlaces[at],
              &kBeyond[kMostPlaces - size + at]);
    }
    word.ids[0] = word.ids[size + 1] = MergeTable::kNoToken;
    word.alive = ~uint64_t{0} >> (62 - size);
    for (Probe& probe : word.probes) probe = {&kNothing, 1, 0};
  }

  template <typename Cpu>
  TOKENLOOM_INLINE void merge(Cpu cpu, const MergeTable::View& table) {
    for (size_t count = word_count_; count > 0;) {
      size_t kept = 0;
      for (Word* word : std::span(active_, count)) {
        uint32_t best = cpu.template minimum<Places>(word->priorities);
        for (const Probe probe : word->probes) {
          const uint32_t found = priority(probe.slot, probe.pair) | static_cast<uint32_t>(probe.place);
          word->merged[probe.place] = probe.slot->merged;
          word->priorities[probe.place] = found;
          best = std::min(best, found);
        }
        active_[kept] = word;
        best_[kept] = best;
        kept += simd::as_number(best != kNoMerge);
      }
      count = kept;
      for (size_t index = 0; index < count; ++index) join(table, *active_[index], best_[index] % Places);
      for (Word* word : std::span(active_, count)) {
        for (Probe& probe : word->probes) __builtin_prefetch(probe.slot = table.slot(probe.pair));
      }
    }
  }

  // Writes the tokens of the next word, in the order they were added, and returns their end.
  template <typename Cpu>
  TOKENLOOM_INLINE TokenId* take(Cpu cpu, TokenId* out) {
    const Word& word = words_[taken_++];
    return cpu.template select<Places>(word.ids, word.alive ^ std::bit_floor(word.alive) ^ 1, out);
  }

 private:
  static constexpr Merge kNothing = {};

  // A table read that is under way.
  struct Probe {
    const Merge* slot;
    uint64_t pair;
    size_t place;
  };

  struct alignas(64) Word {
    uint32_t priorities[Places];  // Of the merge with the next token: its rank, then the place.
    TokenId merged[Places];       // What that merge gives.
    TokenId ids[Places];
    uint64_t alive;   // The places that hold a token.
    Probe probes[2];  // For the newest token and each of its neighbours.
  };

  TOKENLOOM_INLINE static void ask(const MergeTable::View& table, Probe& probe, size_t place, TokenId left,
                                   TokenId right) {
    probe.pair = MergeTable::pair_of(left, right);
    probe.place = place;
    table.prefetch_group(probe.pair);
  }

  TOKENLOOM_INLINE static void join(const MergeTable::View& table, Word& word, size_t place) {
    const uint64_t later = word.alive & (~uint64_t{1} << place);
    const size_t gone = __builtin_ctzll(later);
    const size_t next = __builtin_ctzll(later & (later - 1));
    const size_t previous = 63 - __builtin_clzll(word.alive & ~(~uint64_t{0} << place));
    const TokenId id = word.merged[place];
    ask(table, word.probes[0], previous, word.ids[previous], id);
    ask(table, word.probes[1], place, id, word.ids[next]);
    word.ids[place] = id;
    word.alive ^= uint64_t{1} << gone;
    word.priorities[previous] = word.priorities[place] = word.priorities[gone] = kNoMerge;
  }

  Word words_[kBatchWords];
  Word* active_[kBatchWords];
  uint32_t best_[kBatchWords];
  size_t word_count_ = 0;
  size_t taken_ = 0;
};

}  // namespace

struct Merger::Batches {
  FirstMerges first;
  Batch<16> small;
  Batch<kMostPlaces> large;
};

Merger::Merger(const MergeTable& table) : table_(table), batches_(new Batches), long_merger_(table) {}

Merger::~Merger() = default;

void Merger::merge(const Ragged<TokenId>& symbols, Ragged<TokenId>& ids) {
  simd::dispatch([&](auto cpu) TOKENLOOM_INLINE {
    const MergeTable::View table = table_.view();
    auto& [first, small, large] = *batches_;
    const uint64_t* offset = symbols.offsets.data();
    const uint64_t* const last = offset + symbols.size();
    while (offset != last) {
      const uint64_t* end = offset;
      while (end != last && end - offset < ptrdiff_t{kBatchWords} && end[1] - end[0] - 1 < large.kMaxSymbols)
        ++end;
      if (end == offset) {
        if (offset[1] != offset[0])
          long_merger_.merge({&symbols.values[offset[0]], offset[1] - offset[0]}, ids.values);
        ids.close_row();
        ++offset;
        continue;
      }

      const size_t count = *end - *offset;
      std::memcpy(first.ids + 1, &symbols.values[*offset], count * sizeof(TokenId));
      first.look_up(count, table);
      small.clear();
      large.clear();
      for (const uint64_t* word = offset; word != end; ++word) {
        const size_t start = word[0] - *offset + 1;
        const auto size = static_cast<uint32_t>(word[1] - word[0]);
        size <= small.kMaxSymbols ? small.add(first, start, size) : large.add(first, start, size);
      }
      small.merge(cpu, table);
      large.merge(cpu, table);
      TokenId* out = ids.values.spare(count + kMostPlaces);
      for (; offset != end; ++offset) {
        out = offset[1] - offset[0] <= small.kMaxSymbols ? small.take(cpu, out) : large.take(cpu, out);
        ids.offsets.push_back(out - ids.values.data());
      }
      ids.values.resize(ids.offsets.back());
    }
  });
}

}  // namespace tokenloom
