#include "tokenizer/unigram/lattice.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <string>
#include <type_traits>

#include "base/interruption.hpp"
#include "tokenizer/normalize/edits.hpp"
#include "tokenizer/scan.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

constexpr double kNever = -std::numeric_limits<double>::infinity();
constexpr char kSeparator = '\xFE';
constexpr size_t kKeptNodes = 256 << 10;
constexpr size_t kCheckedBytes = 64 << 10;  // Of text, between two checks for an interruption.

constexpr uint64_t piece_of(size_t size, TokenId id) { return uint64_t{size} << 32 | id; }
constexpr size_t size_of(uint64_t piece) { return piece >> 32; }
constexpr TokenId id_of(uint64_t piece) { return static_cast<TokenId>(piece); }

}  // namespace

void Lattice::set_text(std::span<const std::string_view> words, double start) {
  text_.clear();
  for (const std::string_view word : words) {
    text_.append(word);
    text_.push_back(kSeparator);
  }
  nodes_.resize(text_.size());
  for (size_t first = 0; first < nodes_.size(); first += kCheckedBytes) {
    if (first != 0) check_interruption();
    std::fill_n(nodes_.data() + first, std::min(kCheckedBytes, nodes_.size() - first), Node{kNever, 0});
  }
  for (size_t at = 0; const std::string_view word : words) {
    nodes_[at].score = start;
    at += word.size() + 1;
  }
}

// Gives every character an edge of its own: its piece, or else the unknown one.
size_t Lattice::start_walks(const char* text, size_t size, Places& places) {
  const ByteTrie& trie = pieces_.trie;
  const auto unknown = static_cast<TokenId>(pieces_.scores.size() - 1);
  std::array<uint8_t, kBlock> starts;
  size_t count = 0;
  for (size_t at = 0; at < size; ++at) {
    starts[count] = static_cast<uint8_t>(at);
    const bool starts_char = !utf8::is_continuation(text[at]) & (text[at] != kSeparator);
    count += places[at + 1] = starts_char;
  }
  found_.resize(count);
  Edge* const edges = found_.data();
  size_t alive = 0;
  for (size_t index = 0; index < count; ++index) {
    const size_t begin = starts[index];
    ByteTrie::Node node = trie.root();
    bool is_alive = trie.step(node, text[begin]);
    uint16_t length = 1;
    while (utf8::is_continuation(text[begin + length])) is_alive &= trie.step(node, text[begin + length++]);
    edges[index] = {piece_of(length, std::min(node.value | -static_cast<uint32_t>(!is_alive), unknown)),
                    begin};
    walks_[alive] = {node.base_and_label, static_cast<uint16_t>(begin), length};
    alive += is_alive;
  }
  return alive;
}

// The reads from the trie have a loop of their own, so that none waits for the one before it.
size_t Lattice::advance_walks(const char* text, size_t count, size_t depth, Places& places) {
  const ByteTrie& trie = pieces_.trie;
  for (size_t index = 0; index < count; ++index) {
    const Walk& walk = walks_[index];
    ByteTrie::Node node{walk.base_and_label};
    const uint32_t dead =
        -static_cast<uint32_t>(!trie.step(node, text[walk.begin + walk.first_size + depth]));
    reached_[index] = {node.base_and_label & ~dead, node.value | dead};
  }
  Edge* edge = found_.spare(count);
  size_t alive = 0;
  for (size_t index = 0; index < count; ++index) {
    const Walk walk = walks_[index];
    const ByteTrie::Node node = reached_[index];
    const bool is_piece = node.value != ByteTrie::kNoValue;
    places[walk.begin + 1] += is_piece;
    *edge = {piece_of(walk.first_size + depth + 1, node.value), walk.begin};
    edge += is_piece;
    walks_[alive] = {node.base_and_label, walk.begin, walk.first_size};
    alive += node.has_children();
    trie.prefetch_step(node, text[walk.begin + walk.first_size + depth + node.has_children()]);
  }
  found_.resize(edge - found_.data());
  return alive;
}

void Lattice::find_edges(const char* text, size_t size) {
  Places places;
  places[0] = 0;
  for (size_t alive = start_walks(text, size, places), depth = 0; alive != 0; ++depth) {
    alive = advance_walks(text, alive, depth, places);
  }
  std::partial_sum(places.begin(), places.begin() + size, places.begin());
  edges_.resize(found_.size());
  Edge* const sorted = edges_.data();
  for (const Edge found : found_) sorted[places[found.begin]++] = found;
}

template <typename Score, bool kWithRivals>
void Lattice::search() {
  const double* const scores = pieces_.scores.data();
  const size_t unknown = pieces_.scores.size() - 1;
  for (size_t first = 0; first < text_.size(); first += kBlock) {
    if (first != 0 && first % kCheckedBytes == 0) check_interruption();
    find_edges(text_.data() + first, std::min(kBlock, text_.size() - first));
    Node* const nodes = nodes_.data() + first;
    for (const auto [piece, begin] : edges_) {
      const size_t end = begin + size_of(piece);
      double score = nodes[begin].score + scores[id_of(piece)];
      const double stored = static_cast<Score>(score);
      // `sentencepiece` rounds before it compares only for an unknown character.
      if (std::is_same_v<Score, float> && id_of(piece) == unknown) score = stored;
      // Of equal scores the first stays, which is the longest piece.
      const double held = nodes[end].score;
      const uint64_t wins = -static_cast<uint64_t>(score > held);
      if constexpr (kWithRivals) rivals_[first + end] = std::max(rivals_[first + end], std::min(held, score));
      nodes[end] = {std::max(held, stored), (nodes[end].last & ~wins) | (piece & wins)};
    }
  }
}

void Lattice::append_unknown_backwards(std::string_view run, Buffer<TokenId>& ids) const {
  if (pieces_.rules == UnigramSpec::Rules::kTokenizers) {
    // It looks the whole run up once more.
    const auto [size, id] = pieces_.trie.longest_prefix(run);
    if (size == run.size() && pieces_.scores[id] != kNever) return ids.push_back(id);
  }
  if (!pieces_.byte_fallback) return ids.push_back(pieces_.unknown_id);
  const auto byte_id = [this](char byte) { return pieces_.byte_ids[static_cast<uint8_t>(byte)]; };
  const std::string bytes = replace_all(run, " ", kMetaspace);
  if (!std::ranges::all_of(bytes, [&](char byte) { return byte_id(byte).has_value(); })) {
    return ids.push_back(pieces_.unknown_id);
  }
  for (size_t at = bytes.size(); at-- > 0;) ids.push_back(*byte_id(bytes[at]));
}

bool Lattice::append_path(size_t begin, size_t end, Buffer<TokenId>& ids) const {
  const auto is_unknown = [this](size_t at) {
    const TokenId id = id_of(nodes_[at].last);
    return id == pieces_.scores.size() - 1 || id == pieces_.unknown_id;
  };
  const size_t before = ids.size();
  bool has_unknown = false;
  for (InterruptionTicker ticker; end > begin; ticker.tick()) {
    if (!is_unknown(end)) {
      ids.push_back(id_of(nodes_[end].last));
      end -= size_of(nodes_[end].last);
      continue;
    }
    const size_t run_end = end;
    while (end > begin && is_unknown(end)) end -= size_of(nodes_[end].last);
    append_unknown_backwards({text_.data() + end, run_end - end}, ids);
    has_unknown = true;
  }
  std::reverse(ids.begin() + before, ids.end());
  return has_unknown;
}

template <typename Score>
Score Lattice::encode_from(Score score, std::string_view text, Buffer<TokenId>& ids) {
  set_text({&text, 1}, score);
  search<Score, false>();
  append_path(0, text.size(), ids);
  score = static_cast<Score>(nodes_[text.size()].score);
  if (nodes_.capacity() > kKeptNodes) {
    nodes_ = {};
    text_ = {};
  }
  return score;
}

template float Lattice::encode_from(float, std::string_view, Buffer<TokenId>&);
template double Lattice::encode_from(double, std::string_view, Buffer<TokenId>&);

void Lattice::search_words(std::span<const std::string_view> words) {
  set_text(words, 0);
  rivals_.resize(text_.size());
  std::ranges::fill(rivals_, kNever);
  search<double, true>();
  next_word_ = 0;
}

double Lattice::next_path(size_t word_size, Buffer<TokenId>& ids) {
  const size_t begin = std::exchange(next_word_, next_word_ + word_size + 1);
  if (append_path(begin, begin + word_size, ids)) return 0;
  double margin = -kNever;
  for (size_t end = begin + word_size; end > begin; end -= size_of(nodes_[end].last)) {
    margin = std::min(margin, nodes_[end].score - rivals_[end]);
  }
  return margin;
}

}  // namespace tokenloom
