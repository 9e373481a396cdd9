#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/buffer.hpp"
#include "base/token_id.hpp"
#include "tokenizer/cache/huge_array.hpp"
#include "tokenizer/cache/word_slot.hpp"

namespace tokenloom {

// Encodes the words that a cache does not hold. A word's ids must depend on its bytes alone.
class WordEncoder {
 public:
  virtual ~WordEncoder() = default;

  // Appends one row for each word, which may be empty.
  virtual void encode_words(std::span<const std::string_view> words, Ragged<TokenId>& ids) = 0;
};

// One thread's memory of words and their ids, of a fixed size. The ids may be any 32-bit values.
class WordCache {
 public:
  static constexpr int kBucketBits = 17;
  static constexpr size_t kArenaBytes = size_t{2} << 20;
  // Longer words are encoded each time.
  static constexpr size_t kMaxWordBytes = 256;
  // How many bytes after the last word must be readable.
  static constexpr size_t kPadding = 128;

  // Appends the ids of the words text[bounds[0], bounds[1]), text[bounds[1], bounds[2]) and so on, none of
  // which is empty. Made for thousands of words at a time: it overlaps their memory reads, and hands
  // `encoder` all of their misses at once.
  void encode(const char* text, std::span<const uint16_t> bounds, WordEncoder& encoder, Buffer<TokenId>& ids);

 private:
  // A word that the first look did not settle.
  struct Deferred {
    uint32_t word;
    uint32_t place;  // Where among found_ its ids belong.
  };
  // Where the ids of a deferred word are: `count` of them at recalled_[index], or row `index` of encoded_.
  struct Answer {
    static constexpr uint32_t kEncoded = UINT32_MAX;
    uint32_t index;
    uint32_t count;
  };

  void look_up(const char* text, std::span<const uint16_t> bounds);
  Answer recall(std::string_view word);
  Answer add_miss(std::string_view word, WordKey key);
  void remember(size_t miss);
  void splice(Buffer<TokenId>& ids) const;
  void forget_spilled();
  WordBucket& bucket(WordKey key) { return buckets_[key.hash() >> (64 - kBucketBits)]; }

  HugeArray<WordBucket> buckets_{size_t{1} << kBucketBits};
  // For each word that is too big for a slot: its ids, and then its bytes if the key does not hold them.
  HugeArray<TokenId> arena_{kArenaBytes / sizeof(TokenId)};
  size_t arena_used_ = 0;

  // The state of one call.
  Buffer<TokenId> found_;
  Buffer<Deferred> deferred_;
  Buffer<Answer> answers_;
  Buffer<TokenId> recalled_;
  Buffer<std::string_view> misses_;
  Buffer<WordKey> miss_keys_;
  Ragged<TokenId> encoded_;
};

}  // namespace tokenloom
