#include "tokenizer/unigram/unigram.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <string>

#include "tokenizer/normalize/edits.hpp"
#include "tokenizer/unigram/lattice.hpp"
#include "tokenizer/word_scanner.hpp"

namespace tokenloom {
namespace {

using byte_lanes::equal;
using byte_lanes::Lanes;

// Where a text is cut into words whose paths are independent.
enum class Cuts : uint8_t { kNowhere, kBeforeSpaces, kBeforeSpaceRuns };

class Unigram final : public Model {
 public:
  Unigram(ScoredPieces scored, SpaceRules::Prefix prefix_rule, Cuts cut_rule, double largest)
      : pieces(std::move(scored)), prefix(prefix_rule), cuts(cut_rule), largest_score(largest) {}

  std::unique_ptr<ModelEncoder> make_encoder() const override;

  template <typename OnWords, typename OnLongWord>
  void scan(WordScanner& scanner, std::string_view text, const OnWords& on_words,
            const OnLongWord& on_long_word) const {
    const bool needs_prefix = prefix == SpaceRules::Prefix::kAlways ||
                              (prefix == SpaceRules::Prefix::kUnlessPresent && !text.starts_with(' '));
    const Lanes anywhere = cuts == Cuts::kNowhere ? Lanes{} : ~Lanes{};
    const Lanes inside_runs = cuts == Cuts::kBeforeSpaces ? ~Lanes{} : Lanes{};
    const auto starts = [=](Lanes bytes, Lanes previous) TOKENLOOM_INLINE {
      return anywhere & equal(bytes, ' ') & (inside_runs | ~equal(previous, ' '));
    };
    scanner.scan(needs_prefix ? " " : "", text, starts, on_words, on_long_word);
  }

  const ScoredPieces pieces;
  const SpaceRules::Prefix prefix;
  const Cuts cuts;
  const double largest_score;  // In magnitude.
};

// For tokenizer.json, where a word's ids depend on the word alone.
class WordwiseEncoder final : public ModelEncoder, WordEncoder {
 public:
  explicit WordwiseEncoder(const Unigram& model) : model_(model), lattice_(model.pieces) {}

  void encode(std::string_view text, Buffer<TokenId>& ids) override {
    model_.scan(
        scanner_, text,
        [&](const char* base, std::span<const uint16_t> bounds) { cache_.encode(base, bounds, *this, ids); },
        [&](std::string_view word) { lattice_.encode(word, ids); });
  }

 private:
  void encode_words(std::span<const std::string_view> words, Ragged<TokenId>& ids) override {
    for (const std::string_view word : words) {
      lattice_.encode(word, ids.values);
      ids.close_row();
    }
  }

  const Unigram& model_;
  Lattice lattice_;
  WordScanner scanner_;
  WordCache cache_;
};

// For a .model, where the running score's rounding can tip a close choice. A word's cached path carries, in
// the top byte of its first id, the exponent of the running score from which that could happen. From there
// on the word is searched again.
class RunningScoreEncoder final : public ModelEncoder, WordEncoder {
 public:
  explicit RunningScoreEncoder(const Unigram& model)
      : model_(model),
        lattice_(model.pieces),
        scores_(model.pieces.scores.begin(), model.pieces.scores.end()),
        word_reach_(static_cast<float>(model.largest_score * (kMaxCachedBytes + 1))) {}

  void encode(std::string_view text, Buffer<TokenId>& ids) override {
    float score = 0;
    model_.scan(
        scanner_, text,
        [&](const char* base, std::span<const uint16_t> bounds) {
          score = encode_from(score, base, bounds, ids);
        },
        [&](std::string_view word) { score = lattice_.encode_from(score, word, ids); });
  }

 private:
  static constexpr size_t kMaxCachedBytes = 64;
  static constexpr int kLimitShift = 24;
  static constexpr TokenId kIdMask = Vocabulary::kIdLimit - 1;
  static constexpr uint32_t kAlwaysSearch = 1;
  static_assert(Vocabulary::kIdLimit == 1 << kLimitShift);

  static uint32_t exponent_of(float magnitude) { return std::bit_cast<uint32_t>(magnitude) >> 23; }

  float encode_from(float score, const char* base, std::span<const uint16_t> bounds, Buffer<TokenId>& ids) {
    cached_.clear();
    cache_.encode(base, bounds, *this, cached_);
    const float* const scores = scores_.data();
    const float word_reach = word_reach_;
    size_t word = 0;
    for (const TokenId *next = cached_.begin(), *end = cached_.end(); next != end;) {
      TokenId* out = ids.spare(end - next);
      for (; next != end; ++next) {
        const uint32_t limit = *next >> kLimitShift;  // 0 inside a word, which wraps around below.
        if (limit - 1 < exponent_of(std::abs(score) + word_reach)) break;
        word += limit != 0;
        score += scores[*out++ = *next & kIdMask];
      }
      ids.resize(out - ids.data());
      if (next == end) break;
      score = lattice_.encode_from(score, {base + bounds[word], base + bounds[word + 1]}, ids);
      ++word;
      do ++next;
      while (next != end && *next >> kLimitShift == 0);
    }
    return score;
  }

  void encode_words(std::span<const std::string_view> words, Ragged<TokenId>& ids) override {
    for (const std::string_view word : words) {
      const size_t first = ids.values.size();
      uint32_t limit = kAlwaysSearch;
      if (word.size() > kMaxCachedBytes) {
        ids.values.push_back(0);
      } else {
        const double margin = lattice_.encode_with_margin(word, ids.values);
        limit = safe_limit(margin, word.size(), {ids.values.begin() + first, ids.values.end()});
      }
      ids.values[first] |= limit << kLimitShift;
      ids.close_row();
    }
  }

  // Each piece of a path adds a rounding error of at most half the spacing of floats, and a rival path has at
  // most one piece for each byte. Below 2^e, that spacing is at most 2^(e - 24).
  uint32_t safe_limit(double margin, size_t bytes, std::span<const TokenId> path) const {
    // A user-defined piece's score is no float, so adding it as one would round differently.
    const auto is_float = [this](TokenId id) { return scores_[id] == model_.pieces.scores[id]; };
    if (!std::ranges::all_of(path, is_float)) return kAlwaysSearch;
    const double highest = std::ldexp(margin, 25) / static_cast<double>(bytes + path.size() + 1);
    return std::max(exponent_of(static_cast<float>(std::min(highest, 1e38))), kAlwaysSearch);
  }

  const Unigram& model_;
  Lattice lattice_;
  WordScanner scanner_;
  WordCache cache_;
  std::vector<float> scores_;
  const float word_reach_;  // No score inside a cached word is further than this from the one before it.
  Buffer<TokenId> cached_;
};

std::unique_ptr<ModelEncoder> Unigram::make_encoder() const {
  if (pieces.rules == UnigramSpec::Rules::kTokenizers) return std::make_unique<WordwiseEncoder>(*this);
  return std::make_unique<RunningScoreEncoder>(*this);
}

Cuts choose_cuts(const UnigramSpec& spec, std::span<const ByteTrie::Entry> entries) {
  if (spec.spaces.split) return Cuts::kBeforeSpaces;
  if (spec.rules == UnigramSpec::Rules::kTokenizers) return Cuts::kNowhere;
  bool has_space_piece = false;  // Without one, a run of unknown text could go on into the next word.
  for (const auto& [key, id] : entries) {
    has_space_piece |= key == " ";
    if (key.find(' ', key.find_first_not_of(' ')) != std::string_view::npos) return Cuts::kNowhere;
  }
  return has_space_piece ? Cuts::kBeforeSpaceRuns : Cuts::kNowhere;
}

}  // namespace

ModelPair make_unigram(const UnigramSpec& spec, const Vocabulary& vocabulary,
                       std::span<const TokenId> special) {
  constexpr double kNever = -std::numeric_limits<double>::infinity();
  ScoredPieces pieces{nullptr, {}, spec.unknown_id, spec.unknown_score, spec.rules, {}, spec.byte_fallback};
  pieces.scores.assign(vocabulary.size() + 1, kNever);
  double largest = std::max(std::abs(spec.unknown_score), 1.0);
  std::vector<std::string> keys;
  std::vector<ByteTrie::Entry> entries;
  keys.reserve(spec.pieces.size());
  for (const auto& [text, id, score] : spec.pieces) {
    largest = std::max(largest, std::abs(score));
    // In the references no space is left in the text by now.
    if (text.find(' ') != std::string_view::npos) continue;
    entries.push_back({keys.emplace_back(replace_all(text, kMetaspace, " ")), id});
    pieces.scores[id] = score;
  }
  if (largest > 1e18) return {};
  for (size_t byte = 0; byte < pieces.byte_ids.size(); ++byte) {
    constexpr std::string_view kDigits = "0123456789ABCDEF";
    pieces.byte_ids[byte] =
        vocabulary.find_piece(std::string("<0x") + kDigits[byte / 16] + kDigits[byte % 16] + '>');
  }
  const Cuts cuts = choose_cuts(spec, entries);
  pieces.trie = std::make_shared<const ByteTrie>(std::move(entries));

  ModelPair models{std::make_unique<Unigram>(pieces, spec.spaces.prefix, cuts, largest), nullptr};
  if (special.empty()) return models;
  for (const TokenId id : special) pieces.scores[id] = kNever;
  models.plain_model = std::make_unique<Unigram>(std::move(pieces), spec.spaces.prefix, cuts, largest);
  return models;
}

}  // namespace tokenloom
