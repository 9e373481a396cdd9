#include "survey/word_runs.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "base/interruption.hpp"
#include "base/random.hpp"
#include "base/sorting.hpp"
#include "unicode/classes.hpp"
#include "unicode/normalization.hpp"
#include "unicode/properties.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

constexpr uint64_t kMultiplier = 0x9e3779b97f4a7c15;
constexpr size_t kStretchBytes = 2048;  // Whose words are found at a time.
constexpr size_t kRingWords = std::bit_ceil(kMostRunWords + 1);

// 0 for what parts words.
constexpr auto kAsciiLetters = [] {
  std::array<uint8_t, 128> letters{};
  for (uint8_t letter = 'a'; letter <= 'z'; ++letter) letters[letter] = letters[letter - 'a' + 'A'] = letter;
  for (uint8_t digit = '0'; digit <= '9'; ++digit) letters[digit] = digit;
  return letters;
}();

struct Word {
  uint64_t hash;
  size_t end;
};

// Gives a text's words, a stretch at a time.
class WordReader {
 public:
  explicit WordReader(std::string_view text) : text_(text) {}

  bool at_end() const { return at_ == text_.size(); }

  // Where words end cannot be predicted, so for ASCII the loop writes a word at every byte, and keeps it only
  // if one has just ended.
  std::span<const Word> next() {
    Word* out = words_.data();
    uint64_t hash = hash_;
    size_t at = at_;
    for (const size_t end = std::min(text_.size(), at + kStretchBytes); at < end;) {
      const auto byte = static_cast<uint8_t>(text_[at]);
      if (byte >= 0x80 || byte == '\'') [[unlikely]] {
        const Taken taken = take_rare({out, hash, at});
        out = taken.out, hash = taken.hash, at = taken.at;
        continue;
      }
      const uint64_t letter = kAsciiLetters[byte];
      const uint64_t in_word = letter != 0;
      *out = {hash, at++};
      out += (hash != 0) & ~in_word;
      hash = with_letter(hash, letter) & -in_word;
    }
    at_ = at;
    hash_ = hash;
    if (at_end() && hash != 0) *out++ = {hash, at};
    return {words_.data(), out};
  }

 private:
  struct Taken {
    Word* out;
    uint64_t hash;
    size_t at;
  };

  static uint64_t with_letter(uint64_t hash, uint64_t letter) { return hash * kMultiplier + letter; }

  Taken take_rare(Taken before) const {
    auto [out, hash, at] = before;
    const auto [code_point, size] = utf8::decode(&text_[at]);
    if (code_point == '\'' || code_point == U'’') return {out, hash, at + size};
    const unicode::CharInfo info = properties_[code_point];
    const CharClass kind = char_class(code_point);
    const bool is_letter = kind <= CharClass::kMark || kind == CharClass::kDigit;
    const bool is_kana = U'ぁ' <= code_point && code_point <= U'ヿ';
    const bool stands_alone = is_letter && (is_kana || info.has(unicode::kBertIdeograph));
    if (!is_letter || stands_alone) {
      if (hash != 0) *out++ = {hash, at};
      if (stands_alone) *out++ = {code_point, at + size};
      return {out, 0, at + size};
    }
    // Sigma has a second lower case, for the end of a word.
    const char32_t lower = code_point == U'ς'                 ? U'σ'
                           : info.has(unicode::kHasLowercase) ? unicode::lowercase_of(code_point)[0]
                                                              : code_point;
    return {out, with_letter(hash, lower), at + size};
  }

  const unicode::PropertyTable& properties_ = unicode::PropertyTable::get();
  std::string_view text_;
  size_t at_ = 0;
  uint64_t hash_ = 0;  // Of the word that has begun; 0 between words.
  std::array<Word, kStretchBytes + 2> words_;
};

// Shows each run's hash to `stop` until that returns true. Returns the text from the end of the word before
// that run to the end of its last.
template <typename Stop>
std::optional<ByteRange> find_run(std::string_view text, size_t words, Stop stop) {
  uint64_t leaving = 1;
  for (size_t i = 0; i < words; ++i) leaving *= kMultiplier;
  std::array<Word, kRingWords> ring;
  uint64_t hash = 0;
  size_t seen = 0;
  InterruptionTicker ticker;
  for (WordReader reader(text); !reader.at_end(); ticker.tick()) {
    for (const Word& word : reader.next()) {
      const Word& newest = ring[seen % kRingWords] = {scramble(word.hash), word.end};
      const Word oldest = seen < words ? Word{0, 0} : ring[(seen - words) % kRingWords];
      hash = hash * kMultiplier + newest.hash - oldest.hash * leaving;
      if (++seen >= words && stop(hash)) return ByteRange{oldest.end, newest.end};
    }
  }
  return std::nullopt;
}

// A filter that fits the cache turns nearly every run away, so the hashes themselves need only be sorted.
class WordRunMatcher final : public Matcher {
 public:
  WordRunMatcher(std::vector<uint64_t> hashes, size_t words) : hashes_(std::move(hashes)), words_(words) {
    sort_without_repeats(hashes_);
    filter_.resize(hashes_.size() / 2 + 1);
    for (const uint64_t hash : hashes_) filter_[multiply_high(hash, filter_.size())] |= bits_of(hash);
  }

  std::optional<ByteRange> find(std::string_view text) const override {
    return find_run(text, words_, [this](uint64_t hash) {
      return (~filter_[multiply_high(hash, filter_.size())] & bits_of(hash)) == 0 &&
             std::ranges::binary_search(hashes_, hash);
    });
  }

 private:
  static uint64_t bits_of(uint64_t hash) {
    return uint64_t{1} << (hash & 63) | uint64_t{1} << (hash >> 6 & 63) | uint64_t{1} << (hash >> 12 & 63);
  }

  std::vector<uint64_t> hashes_;
  size_t words_;
  std::vector<uint64_t> filter_;
};

}  // namespace

void hash_word_runs(std::string_view text, size_t words, std::vector<uint64_t>& hashes) {
  find_run(text, words, [&hashes](uint64_t hash) {
    hashes.push_back(hash);
    return false;
  });
}

std::shared_ptr<const Matcher> word_run_matcher(std::vector<uint64_t> hashes, size_t words) {
  return std::make_shared<WordRunMatcher>(std::move(hashes), words);
}

}  // namespace tokenloom
