#include "tokenizer/unigram/encoder.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "simd/byte_lanes.hpp"
#include "tokenizer/cache/word_cache.hpp"
#include "tokenizer/unigram/lattice.hpp"

// Every path passes through the cuts, so in exact arithmetic the words between them could be encoded alone.
// In the references a word starts from the score so far, whose rounding can tip a close choice. A cached path
// therefore carries a limit in the top byte of its first id: the exponent of the running score from which
// that could happen. At or above it, the word is searched again from the true score.
namespace tokenloom {
namespace {

constexpr size_t kMaxCachedBytes = 64;
constexpr int kLimitShift = 24;
constexpr TokenId kIdMask = Vocabulary::kIdLimit - 1;
constexpr uint32_t kAlwaysSearch = 1;
constexpr uint32_t kNeverSearch = 255;
static_assert(Vocabulary::kIdLimit == 1 << kLimitShift);

uint32_t exponent_of(float magnitude) { return std::bit_cast<uint32_t>(magnitude) >> 23; }

// An id inside a word has the limit 0, which wraps around here.
bool reaches_limit(TokenId cached, uint32_t exponent) { return (cached >> kLimitShift) - 1 < exponent; }

// The cached ids of some words, and how far they have been taken.
struct Cursor {
  const TokenId* next;
  const TokenId* end;
  size_t word;
};

template <typename Score>
class CachingEncoder : public ModelEncoder, WordEncoder {
 public:
  explicit CachingEncoder(const UnigramTables& tables)
      : tables_(tables), lattice_(tables.pieces), scanner_(tables.cuts) {}

  void encode(std::string_view text, Buffer<TokenId>& ids) final {
    const SpaceRules::Prefix prefix = tables_.spaces.prefix;
    const bool needs_prefix = prefix == SpaceRules::Prefix::kAlways ||
                              (prefix == SpaceRules::Prefix::kUnlessPresent && !text.starts_with(' '));
    start(scanner_.start(needs_prefix ? " " : "", text));
    scanner_.scan(
        [&](const char* base, std::span<const uint16_t> bounds) { encode_cached(base, bounds, ids); },
        [&](std::string_view word) { search_again(word, ids); });
  }

 protected:
  virtual void start(std::string_view text) = 0;
  // Copies ids up to the first word whose limit is reached, and returns the end of the copy.
  virtual TokenId* take_safe_words(Cursor& cursor, TokenId* out) = 0;
  virtual void search_again(std::string_view word, Buffer<TokenId>& ids) = 0;
  virtual uint32_t limit_of(std::string_view word, std::span<const TokenId> path, double margin) const = 0;

  // Each piece of a path adds a rounding error of at most half the spacing of scores, and a rival path has at
  // most one piece for each byte. Below 2^e, that spacing is at most 2^(e - digits).
  static uint32_t limit_by_margin(size_t bytes, size_t pieces, double margin) {
    constexpr auto kScale = static_cast<double>(uint64_t{2} << std::numeric_limits<Score>::digits);
    const double highest = margin * kScale / static_cast<double>(bytes + pieces + 1);
    return std::max(exponent_of(static_cast<float>(std::min(highest, 1e38))), kAlwaysSearch);
  }

  const UnigramTables& tables_;
  Lattice<Score> lattice_;

 private:
  void encode_cached(const char* base, std::span<const uint16_t> bounds, Buffer<TokenId>& ids) {
    cached_.clear();
    cache_.encode(base, bounds, *this, cached_);
    for (Cursor cursor{cached_.begin(), cached_.end(), 0}; cursor.next != cursor.end;) {
      const TokenId* const taken = take_safe_words(cursor, ids.spare(cursor.end - cursor.next));
      ids.resize(taken - ids.data());
      if (cursor.next == cursor.end) break;
      search_again({base + bounds[cursor.word], base + bounds[cursor.word + 1]}, ids);
      ++cursor.word;
      cursor.next = std::find_if(cursor.next + 1, cursor.end, [](TokenId id) { return id > kIdMask; });
    }
  }

  void encode_words(std::span<const std::string_view> words, Ragged<TokenId>& ids) final {
    short_words_.clear();
    for (const std::string_view word : words) {
      if (word.size() <= kMaxCachedBytes) short_words_.push_back(word);
    }
    lattice_.find_pieces(short_words_);
    for (const std::string_view word : words) {
      const size_t first = ids.values.size();
      if (word.size() > kMaxCachedBytes) {
        ids.values.push_back(kAlwaysSearch << kLimitShift);
      } else {
        const double margin = lattice_.next_path(ids.values);
        ids.values[first] |= limit_of(word, {ids.values.begin() + first, ids.values.end()}, margin)
                             << kLimitShift;
      }
      ids.close_row();
    }
  }

  WordScanner scanner_;
  WordCache cache_;
  Buffer<TokenId> cached_;
  Buffer<std::string_view> short_words_;
};

// One float runs through the whole text, so every piece's score is added, in order.
class SentencePieceEncoder final : public CachingEncoder<float> {
 public:
  explicit SentencePieceEncoder(const UnigramTables& tables)
      : CachingEncoder(tables),
        word_reach_(static_cast<float>(tables.largest_score * (kMaxCachedBytes + 1))) {
    for (const Link& link : tables.pieces.links) scores_.push_back(static_cast<float>(link.score));
  }

 private:
  void start(std::string_view /*text*/) override { score_ = 0; }

  TokenId* take_safe_words(Cursor& cursor, TokenId* out) override {
    const float* const scores = scores_.data();
    const float word_reach = word_reach_;
    float score = score_;
    auto [next, end, word] = cursor;
    for (; next != end && !reaches_limit(*next, exponent_of(std::abs(score) + word_reach)); ++next) {
      const TokenId id = *next & kIdMask;
      word += *next > kIdMask;
      score += scores[id];
      *out++ = id;
    }
    score_ = score;
    cursor = {next, end, word};
    return out;
  }

  void search_again(std::string_view word, Buffer<TokenId>& ids) override {
    score_ = lattice_.encode_from(score_, word, ids);
  }

  uint32_t limit_of(std::string_view word, std::span<const TokenId> path, double margin) const override {
    // A user-defined piece's score is no float, so adding it as one would round differently.
    const auto is_float = [this](TokenId id) { return scores_[id] == tables_.pieces.links[id].score; };
    if (!std::ranges::all_of(path, is_float)) return kAlwaysSearch;
    return limit_by_margin(word.size(), path.size(), margin);
  }

  std::vector<float> scores_;
  const float word_reach_;  // No score inside a cached word is further than this from the one before it.
  float score_ = 0;
};

// Doubles leave little but exact ties in doubt, so the running score is worked out only when one comes up.
class TokenizersEncoder final : public CachingEncoder<double> {
 public:
  using CachingEncoder::CachingEncoder;

 private:
  void start(std::string_view text) override {
    scored_until_ = text.data();
    score_ = 0;
    highest_exponent_ =
        exponent_of(static_cast<float>(tables_.largest_score * static_cast<double>(text.size() + 1)));
  }

  TokenId* take_safe_words(Cursor& cursor, TokenId* out) override {
    using Four [[gnu::vector_size(16)]] = int32_t;
    constexpr int kStep = 8;
    auto [next, end, word] = cursor;
    Four starts{};
    for (; end - next >= kStep; next += kStep, out += kStep) {
      Four reached{};
      Four new_starts{};
      for (int part = 0; part < kStep; part += 4) {
        const auto cached = simd::load<Four>(next + part);
        const Four limits = cached >> kLimitShift & 0xFF;
        reached |= (limits > 0) & (limits <= static_cast<int32_t>(highest_exponent_));
        new_starts -= limits > 0;
        simd::store(out + part, cached & static_cast<int32_t>(kIdMask));
      }
      if (byte_lanes::top_bits(reinterpret_cast<byte_lanes::Lanes>(reached)) != 0) break;
      starts += new_starts;
    }
    word += starts[0] + starts[1] + starts[2] + starts[3];
    for (; next != end && !reaches_limit(*next, highest_exponent_); ++next) {
      word += *next > kIdMask;
      *out++ = *next & kIdMask;
    }
    cursor = {next, end, word};
    return out;
  }

  void search_again(std::string_view word, Buffer<TokenId>& ids) override {
    std::string_view unscored(scored_until_, word.data() + 1);
    if (const size_t space = tables_.spaces.split ? unscored.rfind(' ') : unscored.npos;
        space != unscored.npos) {
      unscored.remove_prefix(space);
      score_ = 0;
    }
    unscored.remove_suffix(1);
    if (!unscored.empty()) {
      const size_t kept = ids.size();
      score_ = lattice_.encode_from(score_, unscored, ids);
      ids.resize(kept);
    }
    score_ = lattice_.encode_from(score_, word, ids);
    scored_until_ = word.data() + word.size();
  }

  uint32_t limit_of(std::string_view word, std::span<const TokenId> path, double margin) const override {
    if (tables_.spaces.split && word.starts_with(' ')) return kNeverSearch;  // It does start from 0.
    // The cached search rounded as coarsely as the reference does, which doubles the error.
    return limit_by_margin(word.size(), path.size(), margin / 2);
  }

  const char* scored_until_ = nullptr;
  double score_ = 0;
  uint32_t highest_exponent_ = 0;  // That any score in this text can have.
};

}  // namespace

std::unique_ptr<ModelEncoder> make_unigram_encoder(const UnigramTables& tables) {
  if (tables.pieces.rules == UnigramSpec::Rules::kTokenizers)
    return std::make_unique<TokenizersEncoder>(tables);
  return std::make_unique<SentencePieceEncoder>(tables);
}

}  // namespace tokenloom
