#include "tokenizer/cache/word_cache.hpp"

#include <algorithm>
#include <cstring>

#include "tokenizer/cache/word_kernels.hpp"

namespace tokenloom {
namespace {

using namespace word_kernels;

// In a key, while its word waits to be encoded. The value's first id is then its number among the misses.
constexpr uint64_t kPending = uint64_t{1} << 63;
// Copies move this many ids at a time, so their sources and targets need that much room to spare.
constexpr size_t kCopyStep = 16;

// A long word is known by a hash, so its bytes are kept too and compared.
WordKey long_key(std::string_view word) {
  const auto mix = [](uint64_t state, const char* bytes) {
    const auto product = static_cast<__uint128_t>(load<uint64_t>(bytes) ^ state ^ WordKey::kLowFactor) *
                         (load<uint64_t>(bytes + 8) ^ WordKey::kHighFactor);
    return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
  };
  uint64_t state = 0;
  for (size_t at = 0; at + 16 < word.size(); at += 16) state = mix(state, word.data() + at);
  return {mix(state, word.data() + word.size() - 16), uint64_t{17} << 56 | word.size()};
}

}  // namespace

void WordCache::encode(const char* text, std::span<const uint16_t> bounds, WordEncoder& encoder,
                       Buffer<TokenId>& ids) {
  if (bounds.size() < 2) return;
  if (is_arena_full_) forget_arena();
  look_up(text, bounds);

  misses_.clear();
  missed_words_.clear();
  repeats_.clear();
  encoded_.clear();
  for (const uint16_t word : unsettled_) sort_out({text + bounds[word], text + bounds[word + 1]}, word);
  if (!misses_.empty()) encoder.encode_words(missed_words_, encoded_);
  encoded_.values.spare(kCopyStep);
  for (size_t index = 0; index < misses_.size(); ++index) remember(index);
  for (const Repeat repeat : repeats_) values_[repeat.word] = values_[repeat.first_word];
  emit(ids);
}

void WordCache::look_up(const char* text, std::span<const uint16_t> bounds) {
  const size_t count = bounds.size() - 1;
  values_.clear();
  unsettled_.clear();
  WordValue* const values = values_.spare(count + kGroup);
  uint16_t* const unsettled = unsettled_.spare(count + kGroup);
  const auto* const table = reinterpret_cast<const char*>(buckets_.data());
  simd::dispatch([&](auto cpu) TOKENLOOM_INLINE {
    KeyGroup groups[2];
    const auto fill = [&](size_t first, KeyGroup& group) TOKENLOOM_INLINE {
      const size_t size = std::min(count - first, kGroup);
      make_keys(cpu, text, bounds.data() + first, 0, size, group);
      std::fill(group.offsets + size, group.offsets + kGroup, 0);
      return size;
    };
    size_t size = fill(0, groups[0]);
    for (size_t word = 0; word < size; ++word) __builtin_prefetch(table + groups[0].offsets[word]);
    uint16_t* end = unsettled;
    for (size_t first = 0, turn = 0; size > 0; first += kGroup, turn ^= 1) {
      const size_t next_size = fill(first + size, groups[turn ^ 1]);
      end = probe(cpu, table, groups[turn], size, groups[turn ^ 1].offsets, values + first, first, end);
      size = next_size;
    }
    unsettled_.resize(end - unsettled);
  });
  values_.resize(count);
}

// Finds a word after all, or notes it as a miss or as the repeat of one.
inline void WordCache::sort_out(std::string_view word, uint32_t number) {
  const auto add_miss = [&](WordKey key, WordBucket* bucket, uint32_t way) TOKENLOOM_INLINE {
    misses_.push_back({key, bucket, way, number});
    missed_words_.push_back(word);
  };
  if (word.size() > kMaxWordBytes) return add_miss({}, nullptr, 0);
  const bool is_long = word.size() > WordKey::kMaxBytes;
  const WordKey key = is_long ? long_key(word) : WordKey::of(word.data(), word.size());
  WordBucket& bucket = buckets_[key.hash() >> (64 - kBucketBits)];
  const auto holds = [&](size_t way) {
    return WordKey{bucket.keys[way].low, bucket.keys[way].high & ~kPending} == key;
  };

  uint32_t way = holds(1) ? 1 : 0;
  if (holds(way)) {
    const WordValue& value = bucket.values[way];
    if ((bucket.keys[way].high & kPending) != 0) {
      // The mark may be from a call that threw, or for another long word with the same hash.
      const size_t miss = value.ids[0];
      if (miss < misses_.size() && misses_[miss].key == key && (!is_long || missed_words_[miss] == word)) {
        return repeats_.push_back({number, misses_[miss].word});
      }
    } else if (!is_long || std::memcmp(&arena_[value.ids[0] + value.ids[1]], word.data(), word.size()) == 0) {
      values_[number] = value;
      return;
    }
  } else {
    // Hits leave no trace, but common words come early. So the first way changes hands only now and then.
    way = static_cast<uint32_t>(bucket.keys[0].high != 0) & static_cast<uint32_t>(++insertions_ % 16 != 0);
  }
  bucket.keys[way] = {key.low, key.high | kPending};
  bucket.values[way].ids[0] = static_cast<TokenId>(misses_.size());
  add_miss(key, &bucket, way);
}

inline void WordCache::remember(size_t index) {
  const Miss& miss = misses_[index];
  const std::string_view word = missed_words_[index];
  const std::span<const TokenId> ids = encoded_[index];
  const size_t count = ids.size();
  const size_t kept_bytes = word.size() > WordKey::kMaxBytes ? word.size() : 0;
  const FourIds four = load<FourIds>(ids.data());
  const size_t needed = count + (four[3] > WordValue::kIdMask ? 1 : 0);
  WordValue& value = values_[miss.word];
  if (kept_bytes == 0 && needed <= WordValue::kMaxIds) {
    store(&value, (four & kWithoutCount) | FourIds{0, 0, 0, static_cast<TokenId>(count << 24)});
  } else {
    value = WordValue::elsewhere(WordValue::kAmongMisses, encoded_.offsets[index], count);
    if (miss.bucket == nullptr) return;
    const size_t room = count + (kept_bytes + sizeof(TokenId) - 1) / sizeof(TokenId);
    if (arena_used_ + room + kCopyStep > arena_.size()) {
      is_arena_full_ = true;
      return;
    }
    std::memcpy(&arena_[arena_used_], ids.data(), ids.size_bytes());
    std::memcpy(&arena_[arena_used_ + count], word.data(), kept_bytes);
    value = WordValue::elsewhere(WordValue::kInArena, arena_used_, count);
    arena_used_ += room;
  }
  miss.bucket->keys[miss.way] = miss.key;
  miss.bucket->values[miss.way] = value;
}

void WordCache::emit(Buffer<TokenId>& ids) const {
  simd::dispatch([&](auto cpu) TOKENLOOM_INLINE {
    const WordValue* value = values_.begin();
    const WordValue* const end = values_.end();
    TokenId* out = ids.spare(values_.size() * WordValue::kMaxIds);
    while ((value = unpack(cpu, value, end, out)) != end) {
      const TokenId* from =
          (value->count() == WordValue::kInArena ? arena_.data() : encoded_.values.data()) + value->ids[0];
      const size_t count = value++->ids[1];
      ids.resize(out - ids.data());
      out = ids.spare(count + kCopyStep + (end - value) * WordValue::kMaxIds);
      for (size_t done = 0; done < count; done += kCopyStep) {
        std::memcpy(out + done, from + done, kCopyStep * sizeof(TokenId));
      }
      out += count;
    }
    ids.resize(out - ids.data());
  });
}

void WordCache::forget_arena() {
  for (WordBucket& bucket : std::span(buckets_.data(), buckets_.size())) {
    for (size_t way = 0; way < 2; ++way) {
      bucket.keys[way].high *= bucket.values[way].count() == WordValue::kInArena ? 0 : 1;
    }
  }
  arena_used_ = 0;
  is_arena_full_ = false;
}

}  // namespace tokenloom
