#include "tokenizer/bpe/merger.hpp"

#include <algorithm>
#include <bit>

#include "simd/dispatch.hpp"

namespace tokenloom {
namespace {

constexpr size_t kBatchWords = 96;

// Words of up to `Places` - 2 symbols. Those are at places 1 and up, between two tokens that merge with
// nothing.
template <size_t Places>
class Batch {
 public:
  static constexpr size_t kMaxSymbols = Places - 2;

  TOKENLOOM_INLINE void clear() {
    word_count_ = 0;
    taken_ = 0;
    probe_count_ = 0;
  }

  TOKENLOOM_INLINE void add(std::span<const TokenId> symbols, const MergeTable::View& table) {
    Word& word = words_[word_count_];
    active_[word_count_++] = &word;
    std::fill_n(word.priorities, Places, kNoMerge);
    word.alive = ~uint64_t{0} >> (62 - symbols.size());
    word.ids[0] = MergeTable::kNoToken;
    word.ids[1] = symbols[0];
    Probe* probe = probes_ + probe_count_;
    for (size_t place = 1; place < symbols.size(); ++place) {
      word.ids[place + 1] = symbols[place];
      ask(table, word, place, symbols[place - 1], symbols[place], *probe++);
    }
    word.ids[symbols.size() + 1] = MergeTable::kNoToken;
    probe_count_ = probe - probes_;
  }

  template <typename Cpu>
  TOKENLOOM_INLINE void merge(Cpu cpu, const MergeTable::View& table) {
    size_t active_count = word_count_;
    size_t probe_count = probe_count_;
    while (active_count > 0) {
      for (const Probe& probe : std::span(probes_, probe_count)) answer(probe);

      size_t kept = 0;
      for (Word* word : std::span(active_, active_count)) {
        const uint32_t best = cpu.template minimum<Places>(word->priorities);
        active_[kept] = word;
        best_[kept] = best;
        kept += best != kNoMerge ? 1 : 0;
      }
      active_count = kept;

      for (size_t index = 0; index < active_count; ++index) {
        join(table, *active_[index], best_[index] % Places, &probes_[2 * index]);
      }
      probe_count = 2 * active_count;
    }
  }

  // Writes the tokens of the next word, in the order they were added, and returns their end.
  TOKENLOOM_INLINE TokenId* take(TokenId* out) {
    const Word& word = words_[taken_++];
    for (uint64_t alive = word.alive & ~uint64_t{1}; (alive & (alive - 1)) != 0; alive &= alive - 1) {
      *out++ = word.ids[std::countr_zero(alive)];
    }
    return out;
  }

 private:
  static constexpr uint32_t kNoMerge = UINT32_MAX;

  struct alignas(64) Word {
    uint32_t priorities[Places];  // Of the merge with the next token: its rank, then the place.
    TokenId merged[Places];       // What that merge gives.
    TokenId ids[Places];
    uint64_t alive;  // The places that hold a token.
  };

  // A table read that is under way.
  struct Probe {
    const Merge* slot;
    uint64_t pair;
    Word* word;
    size_t place;
  };

  TOKENLOOM_INLINE static void ask(const MergeTable::View& table, Word& word, size_t place, TokenId left,
                                   TokenId right, Probe& probe) {
    const Merge* slot = table.slot(left, right);
    __builtin_prefetch(slot);
    probe = {slot, uint64_t{right} << 32 | left, &word, place};
  }

  TOKENLOOM_INLINE static void answer(Probe probe) {
    const Merge merge = *probe.slot;
    const uint32_t absent = simd::load<uint64_t>(probe.slot) == probe.pair ? 0 : kNoMerge;
    probe.word->priorities[probe.place] = static_cast<uint32_t>(merge.rank * Places + probe.place) | absent;
    probe.word->merged[probe.place] = merge.merged;
  }

  TOKENLOOM_INLINE static void join(const MergeTable::View& table, Word& word, size_t place, Probe* probes) {
    const uint64_t later = word.alive & (~uint64_t{1} << place);
    const size_t gone = std::countr_zero(later);
    const size_t next = std::countr_zero(later & (later - 1));
    const size_t previous = std::bit_width(word.alive & ((uint64_t{1} << place) - 1)) - 1;
    const TokenId id = word.merged[place];
    word.ids[place] = id;
    word.alive ^= uint64_t{1} << gone;
    word.priorities[gone] = kNoMerge;
    ask(table, word, previous, word.ids[previous], id, probes[0]);
    ask(table, word, place, id, word.ids[next], probes[1]);
  }

  Word words_[kBatchWords];
  Word* active_[kBatchWords];
  uint32_t best_[kBatchWords];
  Probe probes_[kBatchWords * kMaxSymbols];
  size_t word_count_ = 0;
  size_t taken_ = 0;
  size_t probe_count_ = 0;
};

}  // namespace

struct Merger::Batches {
  Batch<16> small;
  Batch<64> large;
};

Merger::Merger(const MergeTable& table) : table_(table), batches_(new Batches), long_merger_(table) {}

Merger::~Merger() = default;

void Merger::merge(const Ragged<TokenId>& symbols, Ragged<TokenId>& ids) {
  simd::dispatch([&](auto cpu) TOKENLOOM_INLINE {
    const MergeTable::View table = table_.view();
    auto& [small, large] = *batches_;
    for (size_t first = 0; first < symbols.size(); first += kBatchWords) {
      const size_t end = std::min(first + kBatchWords, symbols.size());
      small.clear();
      large.clear();
      for (size_t row = first; row < end; ++row) {
        const std::span<const TokenId> word = symbols[row];
        if (word.empty() || word.size() > large.kMaxSymbols) continue;
        word.size() <= small.kMaxSymbols ? small.add(word, table) : large.add(word, table);
      }
      small.merge(cpu, table);
      large.merge(cpu, table);
      for (size_t row = first; row < end; ++row) {
        const std::span<const TokenId> word = symbols[row];
        if (word.size() > large.kMaxSymbols) {
          long_merger_.merge(word, ids.values);
        } else if (!word.empty()) {
          TokenId* out = ids.values.spare(large.kMaxSymbols);
          out = word.size() <= small.kMaxSymbols ? small.take(out) : large.take(out);
          ids.values.resize(out - ids.values.data());
        }
        ids.close_row();
      }
    }
  });
}

}  // namespace tokenloom
