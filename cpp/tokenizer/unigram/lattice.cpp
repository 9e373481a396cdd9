#include "tokenizer/unigram/lattice.hpp"

#include <algorithm>
#include <cstring>
#include <string>
#include <type_traits>

#include "base/interruption.hpp"
#include "simd/byte_lanes.hpp"
#include "tokenizer/normalize/edits.hpp"
#include "tokenizer/scan.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

constexpr size_t kKeptPositions = 256 << 10;

// Calls `use(begin, end)` for short stretches of the range, and checks for an interruption between them.
template <typename Use>
void for_each_block(size_t begin, size_t end, const Use& use) {
  for (size_t blocks = 1; begin < end; begin += SuffixTrie::kBlock, ++blocks) {
    if (blocks % 128 == 0) check_interruption();
    use(begin, std::min(begin + SuffixTrie::kBlock, end));
  }
}

// Bit j of the index is set if the piece of 4 - j characters gave the best score. Ties and none give 0.
constexpr std::array<uint8_t, 16> kSoleWinner = {0, 4, 3, 0, 2, 0, 0, 0, 1};

}  // namespace

template <typename Score>
void Lattice<Score>::find_pieces(std::span<const std::string_view> words) {
  size_t most = 0;
  for (const std::string_view word : words) most += word.size() + 1;
  codes_.resize(most);
  places_.resize(most);
  word_ends_.clear();
  next_word_ = 0;
  const SuffixTrie& trie = *pieces_.trie;
  SuffixTrie::Code* const codes = codes_.data();
  const char** const places = places_.data();
  size_t size = 0;
  for (const std::string_view word : words) {
    const char* at = word.data();
    codes[size] = 0;
    places[size++] = at;
    for_each_block(0, word.size(), [&](size_t /*begin*/, size_t end) {
      for (; at < word.data() + end; ++size) {
        const auto [code_point, bytes] = utf8::decode(at);
        codes[size] = trie.code_of(code_point);
        places[size] = at += bytes;
      }
    });
    word_ends_.push_back(size - 1);
  }
  longest_.resize(size);
  for_each_block(1, size, [&](size_t begin, size_t end) {
    trie.find_longest(codes + begin, end - begin, &longest_[begin]);
  });
}

// The references' own loop, from the longest piece to the shortest. Of equal scores the first stays.
template <typename Score>
template <typename Sum>
typename Lattice<Score>::Weighed Lattice<Score>::weigh(const Sum* best, size_t end) const {
  Weighed held{{}, kNever, kNever};
  for (TokenId id = longest_[end];;) {
    const Link& link = pieces_.links[id];
    double score = best[end - link.characters] + link.score;
    const double stored = static_cast<Sum>(score);
    // `sentencepiece` rounds before it compares only for an unknown character.
    if (std::is_same_v<Sum, float> && id == pieces_.unknown_character()) score = stored;
    if (score > held.score) held.choice = {id, link.characters};
    held.rival = std::max(held.rival, std::min(held.score, score));
    held.score = std::max(held.score, stored);
    if (link.characters == 1) return held;
    id = link.shorter;
  }
}

// However a tie is settled, the score that stays is the highest rounded sum. So scores need no choices, and
// the last four can stay in registers.
template <typename Score>
template <typename Sum>
void Lattice<Score>::add_scores(Sum* best, size_t begin, size_t end) const {
  const Ending<Score>* const endings = endings_;
  const TokenId* const longest = longest_.data();
  const Sum* const before = best + begin - kShort;
  Sum fourth = before[0];
  Sum third = before[1];
  Sum second = before[2];
  Sum last = before[3];
  for (size_t at = begin; at < end; ++at) {
    const Ending<Score>& ending = endings[longest[at]];
    const auto& scores = ending.scores;
    Sum score = std::max(std::max(fourth + scores[0], third + scores[1]), second + scores[2]);
    score = std::max(score, last + scores[3]);
    if (!ending.is_whole()) [[unlikely]] {
      for (const Link* link = &pieces_.links[longest[at]];; link = &pieces_.links[link->shorter]) {
        score = std::max(score, static_cast<Sum>(best[at - link->characters] + link->score));
        if (link->characters == 1) break;
      }
    }
    fourth = third;
    third = second;
    second = last;
    best[at] = last = score;
  }
}

template <typename Score>
void Lattice<Score>::mark_winners(const Score* best, size_t begin, size_t end) {
  using Scores [[gnu::vector_size(kShort * sizeof(Score))]] = Score;
  using Four [[gnu::vector_size(16)]] = int32_t;
  const Ending<Score>* const endings = endings_;
  const TokenId* const longest = longest_.data();
  uint8_t* const winners = winners_.data();
  for (size_t at = begin; at < end; ++at) {
    const Ending<Score>& ending = endings[longest[at]];
    Scores before;
    Scores scores;
    std::memcpy(&before, best + at - kShort, sizeof before);
    std::memcpy(&scores, ending.scores.data(), sizeof scores);
    const Four is_best = __builtin_convertvector(before + scores >= best[at], Four);
    // Gathers bits 3, 7, 11 and 15.
    const uint32_t bits =
        (byte_lanes::top_bits(reinterpret_cast<byte_lanes::Lanes>(is_best)) & 0x8888) * 0x249;
    winners[at] = kSoleWinner[bits >> 12 & 15];
  }
}

template <typename Score>
void Lattice<Score>::append_unknown_backwards(size_t begin, size_t end, Buffer<TokenId>& ids) const {
  if (pieces_.rules == UnigramSpec::Rules::kTokenizers) {
    // It looks the whole run up once more.
    TokenId id = longest_[end];
    while (pieces_.links[id].characters > end - begin) id = pieces_.links[id].shorter;
    const Link& link = pieces_.links[id];
    if (link.characters == end - begin && link.score != kNever && id != pieces_.unknown_character()) {
      return ids.push_back(id);
    }
  }
  if (!pieces_.byte_fallback) return ids.push_back(pieces_.unknown_id);
  const auto byte_id = [this](char byte) { return pieces_.byte_ids[static_cast<uint8_t>(byte)]; };
  const std::string bytes = replace_all({places_[begin], places_[end]}, " ", kMetaspace);
  if (!std::ranges::all_of(bytes, [&](char byte) { return byte_id(byte).has_value(); })) {
    return ids.push_back(pieces_.unknown_id);
  }
  for (size_t at = bytes.size(); at-- > 0;) ids.push_back(*byte_id(bytes[at]));
}

template <typename Score>
template <typename Choose>
bool Lattice<Score>::append_path(size_t begin, size_t end, const Choose& choose, Buffer<TokenId>& ids) const {
  const auto is_unknown = [character = pieces_.unknown_character(), token = pieces_.unknown_id](TokenId id) {
    return id == character || id == token;
  };
  const size_t before = ids.size();
  bool has_unknown = false;
  for (InterruptionTicker ticker; end > begin;) {
    TokenId* out = ids.spare(end - begin);
    for (; end > begin; ticker.tick()) {
      const Choice choice = choose(end);
      if (is_unknown(choice.id)) break;
      *out++ = choice.id;
      end -= choice.characters;
    }
    ids.resize(out - ids.data());
    if (end == begin) break;
    const size_t run_end = end;
    for (Choice choice{}; end > begin && is_unknown((choice = choose(end)).id); ticker.tick()) {
      end -= choice.characters;
    }
    append_unknown_backwards(end, run_end, ids);
    has_unknown = true;
  }
  std::reverse(ids.begin() + before, ids.end());
  return has_unknown;
}

template <typename Score>
Score Lattice<Score>::encode_from(Score score, std::string_view text, Buffer<TokenId>& ids) {
  find_pieces({&text, 1});
  const size_t last = word_ends_[0];
  best_.resize(kShort + last);
  winners_.resize(last + 1);
  Score* const best = std::fill_n(best_.data(), kShort, score) - 1;
  for_each_block(1, last + 1, [&](size_t begin, size_t end) {
    add_scores(best, begin, end);
    mark_winners(best, begin, end);
  });
  const auto choose = [this, best, winners = winners_.data(),
                       longest = longest_.data()](size_t end) -> Choice {
    const size_t characters = winners[end];
    if (characters == 0) [[unlikely]]
      return weigh(best, end).choice;
    return {endings_[longest[end]].ids[kShort - characters], characters};
  };
  append_path(0, last, choose, ids);
  score = best[last];
  if (places_.capacity() > kKeptPositions) {
    codes_ = {};
    places_ = {};
    longest_ = {};
    best_ = {};
    winners_ = {};
  }
  return score;
}

template <typename Score>
double Lattice<Score>::next_path(Buffer<TokenId>& ids) {
  const size_t begin = next_word_ == 0 ? 0 : word_ends_[next_word_ - 1] + 1;
  const size_t end = word_ends_[next_word_++];
  best_in_word_.resize(kShort + longest_.size());
  // Words that miss the cache have rare pieces, so the next word's are fetched now.
  for (size_t at = end + 2; next_word_ < word_ends_.size() && at <= word_ends_[next_word_]; ++at) {
    __builtin_prefetch(&endings_[longest_[at]]);
    __builtin_prefetch(&pieces_.links[longest_[at]]);
  }
  double* const best = std::fill_n(best_in_word_.data() + begin, kShort, 0.0) - 1 - begin;
  add_scores(best, begin + 1, end + 1);
  double margin = -kNever;
  const auto choose = [&](size_t at) {
    const Weighed weighed = weigh(best, at);
    margin = std::min(margin, weighed.score - weighed.rival);
    return weighed.choice;
  };
  return append_path(begin, end, choose, ids) ? 0 : margin;
}

template class Lattice<float>;
template class Lattice<double>;

}  // namespace tokenloom
