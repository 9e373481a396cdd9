#include "tokenizer/cache/word_cache.hpp"

#include <algorithm>
#include <cstring>

#include "simd/dispatch.hpp"

namespace tokenloom {
namespace {

using simd::load;
using simd::store;
using FourIds [[gnu::vector_size(16)]] = TokenId;

constexpr FourIds kWithoutCount = {~0U, ~0U, ~0U, WordSlot::kIdMask};
// Copies move this many ids at a time, so their sources and targets need that much room to spare.
constexpr size_t kCopyStep = 16;
// The buckets of one group of words are fetched while the group before it is looked up.
constexpr size_t kGroup = 128;

struct alignas(64) KeyGroup {
  uint64_t low[kGroup];
  uint64_t high[kGroup];
  uint32_t offset[kGroup];  // Of the bucket, in bytes.
};

constexpr int kOffsetShift = 64 - WordCache::kBucketBits - 6;
static_assert(sizeof(WordBucket) == 1 << 6);

inline void make_keys(simd::Portable /*cpu*/, const char* text, const uint16_t* bounds, size_t first,
                      size_t end, KeyGroup& keys) {
  for (size_t word = first; word < end; ++word) {
    const WordKey key = WordKey::of(text + bounds[word], bounds[word + 1] - bounds[word]);
    keys.low[word] = key.low;
    keys.high[word] = key.high;
    keys.offset[word] = static_cast<uint32_t>(key.hash() >> kOffsetShift) & ~63U;
  }
}

#if defined(__x86_64__)
// Eight words at a time: byte permutes lift their keys out of the 128 bytes that start with the first.
[[TOKENLOOM_AVX512]] inline void make_keys(simd::Avx512 /*cpu*/, const char* text, const uint16_t* bounds,
                                           size_t word, size_t end, KeyGroup& keys) {
  using Wide [[gnu::vector_size(64)]] = uint64_t;
  const __m512i spread = __m512i(Wide{0, 1, 2, 3, 4, 5, 6, 7} * 0x0202020202020202);
  const __m512i low_bytes = _mm512_set1_epi64(0x0706050403020100);
  const __m512i high_bytes = _mm512_set1_epi64(0x0F0E0D0C0B0A0908);
  constexpr __mmask64 kSizeBytes = 0x8080808080808080;
  for (; word + 8 <= end; word += 8) {
    const size_t origin = bounds[word];
    if (bounds[word + 8] - origin > 128) {
      make_keys(simd::Portable{}, text, bounds, word, word + 8, keys);
      continue;
    }
    const auto starts = load<__m128i>(bounds + word);
    const __m128i capped =
        _mm_min_epu16(_mm_sub_epi16(load<__m128i>(bounds + word + 1), starts), _mm_set1_epi16(16));
    const __m512i sizes = _mm512_maskz_permutexvar_epi8(~0ULL, spread, _mm512_castsi128_si512(capped));
    const __m128i relative = _mm_sub_epi16(starts, _mm_set1_epi16(static_cast<int16_t>(origin)));
    const __m512i places = _mm512_maskz_permutexvar_epi8(~0ULL, spread, _mm512_castsi128_si512(relative));
    const __m512i front = _mm512_loadu_si512(text + origin);
    const __m512i back = _mm512_loadu_si512(text + origin + 64);
    const auto low = Wide(_mm512_maskz_permutex2var_epi8(_mm512_cmplt_epu8_mask(low_bytes, sizes), front,
                                                         _mm512_add_epi8(places, low_bytes), back));
    const __m512i rest = _mm512_maskz_permutex2var_epi8(_mm512_cmplt_epu8_mask(high_bytes, sizes), front,
                                                        _mm512_add_epi8(places, high_bytes), back);
    const auto high = Wide(_mm512_mask_blend_epi8(kSizeBytes, rest, sizes));
    const Wide offsets = (low * WordKey::kLowFactor + high * WordKey::kHighFactor) >> kOffsetShift & ~63ULL;
    _mm512_store_si512(keys.low + word, __m512i(low));
    _mm512_store_si512(keys.high + word, __m512i(high));
    _mm256_store_si256(reinterpret_cast<__m256i*>(keys.offset + word),
                       _mm512_maskz_cvtepi64_epi32(0xFF, __m512i(offsets)));
  }
  make_keys(simd::Portable{}, text, bounds, word, end, keys);
}
#endif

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

TOKENLOOM_INLINE inline TokenId* copy_ids(const TokenId* from, size_t count, TokenId* to) {
  size_t done = 0;
  do {
    std::memcpy(to + done, from + done, kCopyStep * sizeof(TokenId));
    done += kCopyStep;
  } while (done < count);
  return to + count;
}

}  // namespace

void WordCache::encode(const char* text, std::span<const uint16_t> bounds, WordEncoder& encoder,
                       Buffer<TokenId>& ids) {
  if (bounds.size() < 2) return;
  look_up(text, bounds);

  recalled_.clear();
  misses_.clear();
  miss_keys_.clear();
  encoded_.clear();
  answers_.resize(deferred_.size());
  for (size_t index = 0; index < deferred_.size(); ++index) {
    const uint16_t* word = &bounds[deferred_[index].word];
    answers_[index] = recall({text + word[0], text + word[1]});
  }
  if (!misses_.empty()) encoder.encode_words(misses_, encoded_);
  encoded_.values.spare(kCopyStep);
  recalled_.spare(kCopyStep);
  for (size_t miss = 0; miss < misses_.size(); ++miss) remember(miss);
  splice(ids);
}

// Settles the words that are first in their buckets, and defers the rest.
void WordCache::look_up(const char* text, std::span<const uint16_t> bounds) {
  const size_t count = bounds.size() - 1;
  found_.clear();
  deferred_.clear();
  TokenId* const found = found_.spare(count * WordSlot::kMaxIds + kCopyStep);
  Deferred* const first_deferred = deferred_.spare(count + 1);
  const auto* const table = reinterpret_cast<const char*>(buckets_.data());
  simd::dispatch([=, this](auto cpu) TOKENLOOM_INLINE {
    KeyGroup groups[2];
    KeyGroup* current = &groups[0];
    KeyGroup* next = &groups[1];
    size_t size = std::min(count, kGroup);
    make_keys(cpu, text, bounds.data(), 0, size, *current);
    for (size_t word = 0; word < size; ++word) __builtin_prefetch(table + current->offset[word]);

    size_t place = 0;
    Deferred* deferred = first_deferred;
    for (size_t first = 0; size > 0; first += kGroup) {
      const size_t next_size = std::min(count - first - size, kGroup);
      make_keys(cpu, text, bounds.data() + first + size, 0, next_size, *next);
      std::fill(next->offset + next_size, next->offset + kGroup, 0);
#pragma GCC unroll 4
      for (size_t word = 0; word < size; ++word) {
        __builtin_prefetch(table + next->offset[word]);
        const auto& slot = *reinterpret_cast<const WordSlot*>(table + current->offset[word]);
        if (slot.key.low == current->low[word] && slot.key.high == current->high[word]) [[likely]] {
          const size_t id_count = slot.count();
          store(found + place, load<FourIds>(slot.ids) & kWithoutCount);
          place += id_count;
        } else {
          *deferred++ = {static_cast<uint32_t>(first + word), static_cast<uint32_t>(place)};
        }
      }
      std::swap(current, next);
      size = next_size;
    }
    found_.resize(place);
    deferred_.resize(deferred - first_deferred);
  });
}

WordCache::Answer WordCache::recall(std::string_view word) {
  if (word.size() > kMaxWordBytes) return add_miss(word, {});
  const bool is_long = word.size() > WordKey::kMaxBytes;
  const WordKey key = is_long ? long_key(word) : WordKey::of(word.data(), word.size());
  auto& [slot, other] = bucket(key).slots;
  if (other.holds(key)) {
    std::swap(slot, other);
  } else if (!slot.holds(key)) {
    other = slot;
    slot = {{key.low, key.high | WordSlot::kPending}, {static_cast<uint32_t>(misses_.size())}};
    return add_miss(word, key);
  }

  const auto index = static_cast<uint32_t>(recalled_.size());
  if ((slot.key.high & WordSlot::kPending) != 0) {
    // The mark may be from a call that threw, or for another long word with the same hash.
    const uint32_t miss = slot.ids[0];
    return miss < misses_.size() && misses_[miss] == word ? Answer{miss, Answer::kEncoded}
                                                          : add_miss(word, key);
  }
  if ((slot.key.high & WordSlot::kSpilled) != 0) {
    const std::span<const TokenId> ids(arena_.data() + slot.ids[0], slot.ids[1]);
    if (is_long && std::memcmp(ids.data() + ids.size(), word.data(), word.size()) != 0)
      return add_miss(word, key);
    recalled_.append(ids);
  } else {
    store(recalled_.spare(WordSlot::kMaxIds), load<FourIds>(slot.ids) & kWithoutCount);
    recalled_.resize(index + slot.count());
  }
  return {index, static_cast<uint32_t>(recalled_.size() - index)};
}

WordCache::Answer WordCache::add_miss(std::string_view word, WordKey key) {
  misses_.push_back(word);
  miss_keys_.push_back(key);
  return {static_cast<uint32_t>(misses_.size() - 1), Answer::kEncoded};
}

void WordCache::remember(size_t miss) {
  const std::string_view word = misses_[miss];
  if (word.size() > kMaxWordBytes) return;
  const WordKey key = miss_keys_[miss];
  const std::span<const TokenId> ids = encoded_[miss];
  auto& slots = bucket(key).slots;
  WordSlot& slot = slots[slots[0].holds(key) ? 0 : 1];

  const size_t kept_bytes = word.size() > WordKey::kMaxBytes ? word.size() : 0;
  const size_t count = ids.size();
  if (kept_bytes == 0 &&
      (count < WordSlot::kMaxIds || (count == WordSlot::kMaxIds && ids[3] <= WordSlot::kIdMask))) {
    slot.key = key;
    store(slot.ids,
          (load<FourIds>(ids.data()) & kWithoutCount) | FourIds{0, 0, 0, static_cast<TokenId>(count << 24)});
    return;
  }
  const size_t room = count + (kept_bytes + sizeof(TokenId) - 1) / sizeof(TokenId);
  if (room > arena_.size()) return;
  if (room > arena_.size() - arena_used_) forget_spilled();
  std::memcpy(arena_.data() + arena_used_, ids.data(), ids.size_bytes());
  std::memcpy(arena_.data() + arena_used_ + count, word.data(), kept_bytes);
  slot = {{key.low, key.high | WordSlot::kSpilled},
          {static_cast<uint32_t>(arena_used_), static_cast<uint32_t>(count)}};
  arena_used_ += room;
}

void WordCache::forget_spilled() {
  for (WordBucket& bucket : std::span(buckets_.data(), buckets_.size())) {
    for (WordSlot& slot : bucket.slots) {
      slot.key.high = (slot.key.high & WordSlot::kSpilled) != 0 ? 0 : slot.key.high;
    }
  }
  arena_used_ = 0;
}

// Appends found_, with the ids of each deferred word in its place.
void WordCache::splice(Buffer<TokenId>& ids) const {
  const auto ids_of = [this](Answer answer) TOKENLOOM_INLINE {
    return answer.count == Answer::kEncoded ? encoded_[answer.index]
                                            : std::span(recalled_.data() + answer.index, answer.count);
  };
  size_t total = found_.size();
  for (const Answer answer : answers_) total += ids_of(answer).size();
  TokenId* const start = ids.spare(total + kCopyStep);
  simd::dispatch([&](auto /*cpu*/) TOKENLOOM_INLINE {
    TokenId* out = start;
    size_t done = 0;
    for (size_t index = 0; index < deferred_.size(); ++index) {
      const size_t place = deferred_[index].place;
      const std::span<const TokenId> answer = ids_of(answers_[index]);
      out = copy_ids(found_.data() + done, place - done, out);
      out = copy_ids(answer.data(), answer.size(), out);
      done = place;
    }
    copy_ids(found_.data() + done, found_.size() - done, out);
  });
  ids.resize(ids.size() + total);
}

}  // namespace tokenloom
