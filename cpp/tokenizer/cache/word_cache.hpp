#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "tokenizer/cache/huge_array.hpp"
#include "tokenizer/cache/word_slot.hpp"
#include "tokenloom/buffer.hpp"
#include "tokenloom/token_id.hpp"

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
  static constexpr int kBucketBits = 18;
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
  // A word that the current call has to encode.
  struct Miss {
    WordKey key;
    WordBucket* bucket;  // Null if it is too long to keep.
    uint32_t way;
    uint32_t word;
  };
  struct Repeat {
    uint32_t word;
    uint32_t first_word;
  };

  void look_up(const char* text, std::span<const uint16_t> bounds);
  void sort_out(std::string_view word, uint32_t number);
  void remember(size_t index);
  void emit(Buffer<TokenId>& ids) const;
  void forget_arena();

  HugeArray<WordBucket> buckets_{size_t{1} << kBucketBits};
  // For each word that is too big for a bucket: its ids, and then its bytes if the key does not hold them.
  HugeArray<TokenId> arena_{kArenaBytes / sizeof(TokenId)};
  size_t arena_used_ = 0;
  bool is_arena_full_ = false;
  uint32_t insertions_ = 0;

  // The state of one call.
  Buffer<WordValue> values_;    // Of each word.
  Buffer<uint16_t> unsettled_;  // The numbers of the words that the first look did not find.
  Buffer<Miss> misses_;
  Buffer<std::string_view> missed_words_;
  Buffer<Repeat> repeats_;
  Ragged<TokenId> encoded_;
};

}  // namespace tokenloom
