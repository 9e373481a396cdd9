#include "tokenizer/unigram/lattice.hpp"

#include <algorithm>
#include <limits>
#include <string>
#include <type_traits>

#include "tokenizer/normalize/edits.hpp"
#include "tokenizer/scan.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

constexpr double kNever = -std::numeric_limits<double>::infinity();
constexpr size_t kKeptNodes = 256 << 10;

}  // namespace

template <typename Stored, bool kWithRivals>
void Lattice::search(std::string_view text, double start) {
  if (nodes_.capacity() > kKeptNodes) nodes_ = {};
  Node* const nodes = nodes_.spare(text.size() + 1);
  double* const rivals = kWithRivals ? rivals_.spare(text.size() + 1) : nullptr;
  for (size_t at = 0; at <= text.size(); ++at) {
    nodes[at] = {kNever, 0};
    if constexpr (kWithRivals) rivals[at] = kNever;
  }
  nodes[0].score = start;

  // Of equal scores the first offer stays, which is the longest piece. Written without a branch, since
  // which offer wins cannot be predicted.
  const auto offer = [&](size_t end, double score, TokenId id, size_t size) {
    Node& node = nodes[end];
    const double held = node.score;
    const uint64_t wins = -static_cast<uint64_t>(score > held);
    if constexpr (kWithRivals) rivals[end] = std::max(rivals[end], std::min(held, score));
    node.score = std::max(held, static_cast<double>(static_cast<Stored>(score)));
    node.last = (node.last & ~wins) | ((uint64_t{size} << 32 | id) & wins);
  };

  const ByteTrie& trie = *pieces_.trie;
  const double* const scores = pieces_.scores.data();
  const auto no_piece = static_cast<uint32_t>(pieces_.scores.size() - 1);
  for (size_t begin = 0; begin < text.size();) {
    const double so_far = nodes[begin].score;
    const size_t char_end = begin + utf8::char_size(text[begin]);
    ByteTrie::Node node = trie.root();
    bool is_alive = true;
    for (size_t at = begin; is_alive && at < char_end; ++at) is_alive = trie.step(node, text[at]);
    if (!is_alive || scores[std::min(node.value, no_piece)] == kNever) {
      offer(char_end, static_cast<Stored>(so_far + pieces_.unknown_score), pieces_.unknown_id,
            char_end - begin);
    }
    for (size_t end = char_end; is_alive; is_alive = end < text.size() && trie.step(node, text[end++])) {
      offer(end, so_far + scores[std::min(node.value, no_piece)], node.value, end - begin);
    }
    begin = char_end;
  }
}

void Lattice::append_unknown_backwards(std::string_view run, Buffer<TokenId>& ids) const {
  if (pieces_.rules == UnigramSpec::Rules::kTokenizers) {
    // It looks the whole run up once more.
    const auto [size, id] = pieces_.trie->longest_prefix(run);
    if (size == run.size() && pieces_.scores[id] != kNever) return ids.push_back(id);
  }
  const auto id_of = [this](char byte) { return pieces_.byte_ids[static_cast<uint8_t>(byte)]; };
  const std::string bytes = pieces_.byte_fallback ? replace_all(run, " ", kMetaspace) : "";
  if (bytes.empty() || !std::ranges::all_of(bytes, [&](char byte) { return id_of(byte).has_value(); })) {
    return ids.push_back(pieces_.unknown_id);
  }
  for (size_t at = bytes.size(); at-- > 0;) ids.push_back(*id_of(bytes[at]));
}

bool Lattice::append_path(std::string_view text, Buffer<TokenId>& ids) {
  const Node* const nodes = nodes_.data();
  const size_t before = ids.size();
  bool has_unknown = false;
  for (size_t end = text.size(); end > 0;) {
    if (nodes[end].id() != pieces_.unknown_id) {
      ids.push_back(nodes[end].id());
      end -= nodes[end].size();
      continue;
    }
    const size_t run_end = end;
    while (end > 0 && nodes[end].id() == pieces_.unknown_id) end -= nodes[end].size();
    append_unknown_backwards(text.substr(end, run_end - end), ids);
    has_unknown = true;
  }
  std::reverse(ids.begin() + before, ids.end());
  return has_unknown;
}

void Lattice::encode(std::string_view text, Buffer<TokenId>& ids) {
  search<double, false>(text, 0);
  append_path(text, ids);
}

float Lattice::encode_from(float score, std::string_view text, Buffer<TokenId>& ids) {
  search<float, false>(text, score);
  append_path(text, ids);
  return static_cast<float>(nodes_[text.size()].score);
}

double Lattice::encode_with_margin(std::string_view text, Buffer<TokenId>& ids) {
  search<double, true>(text, 0);
  if (append_path(text, ids)) return 0;
  double margin = -kNever;
  for (size_t end = text.size(); end > 0; end -= nodes_[end].size()) {
    margin = std::min(margin, nodes_[end].score - rivals_[end]);
  }
  return margin;
}

}  // namespace tokenloom
