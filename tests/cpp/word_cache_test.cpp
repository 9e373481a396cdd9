#include "tokenizer/cache/word_cache.hpp"

#include <stdexcept>

#include "backends.hpp"
#include "base/hash.hpp"

namespace tokenloom {
namespace {

// Gives a word from none to a dozen ids, small or of all 32 bits.
struct HashingEncoder : WordEncoder {
  static void append(std::string_view word, Buffer<TokenId>& ids) {
    const uint64_t hash = hash_bytes(word);
    for (uint64_t index = 0; index < hash % 13; ++index) {
      ids.push_back(static_cast<TokenId>(scramble(hash + index)) >> (hash / 16 % 3 * 8));
    }
  }

  void encode_words(std::span<const std::string_view> words, Ragged<TokenId>& ids) override {
    if (fails) throw std::runtime_error("no memory");
    encoded += words.size();
    for (const std::string_view word : words) {
      append(word, ids.values);
      ids.close_row();
    }
  }

  bool fails = false;
  size_t encoded = 0;
};

class Cache : public OnEachBackend {
 protected:
  void check(const std::vector<std::string>& words) {
    std::string text;
    std::vector<uint16_t> bounds = {0};
    Buffer<TokenId> expected;
    for (const std::string& word : words) {
      bounds.push_back(static_cast<uint16_t>((text += word).size()));
      HashingEncoder::append(word, expected);
    }
    text.append(WordCache::kPadding, 'x');
    Buffer<TokenId> ids;
    cache.encode(text.data(), bounds, encoder, ids);
    ASSERT_TRUE(std::equal(ids.begin(), ids.end(), expected.begin(), expected.end()));
  }

  // Zeros too, which also pad a key.
  std::vector<std::string> random_words(size_t count, size_t max_size, size_t letters) {
    std::vector<std::string> words(count);
    for (std::string& word : words) {
      word.resize(1 + below(max_size));
      for (size_t changes = 0; changes < 4; ++changes)
        word[below(word.size())] = static_cast<char>(below(letters));
    }
    return words;
  }

  WordCache cache;
  HashingEncoder encoder;
};
ON_EACH_BACKEND(Cache);

TEST_P(Cache, EncodesEachWordOnce) {
  const std::vector<std::string> words = random_words(300, 40, 256);
  check(words);
  const size_t first = encoder.encoded;
  check(words);
  EXPECT_LE(encoder.encoded, first + 3);
}

TEST_P(Cache, TellsSimilarWordsApart) {
  for (int round = 0; round < 60; ++round) check(random_words(below(200), round % 2 == 0 ? 20 : 300, 2));
}

TEST_P(Cache, StaysRightWhenItsArenaFills) {
  const std::vector<std::string> kept = random_words(200, 250, 256);
  for (int round = 0; round < 120; ++round) {
    check(random_words(200, 250, 256));
    check(kept);
  }
}

TEST_P(Cache, SurvivesAnEncoderThatThrows) {
  const std::vector<std::string> words = random_words(200, 20, 256);
  encoder.fails = true;
  EXPECT_THROW(check(words), std::runtime_error);
  encoder.fails = false;
  check({words.rbegin(), words.rend()});
  check(words);
}

}  // namespace
}  // namespace tokenloom
