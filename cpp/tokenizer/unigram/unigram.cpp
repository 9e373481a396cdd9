#include "tokenizer/unigram/unigram.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "tokenizer/normalize/edits.hpp"
#include "tokenizer/scan.hpp"
#include "tokenizer/unigram/encoder.hpp"

namespace tokenloom {
namespace {

class Unigram final : public Model {
 public:
  explicit Unigram(UnigramTables tables) : tables_(std::move(tables)) {}

  std::unique_ptr<ModelEncoder> make_encoder() const override { return make_unigram_encoder(tables_); }

 private:
  UnigramTables tables_;
};

// A byte on the left of a cut is known only by its group. Any grouping is correct; this one finds most cuts.
enum Group : uint8_t {
  kLower = 1,
  kUpper = 2,
  kDigit = 4,
  kSpace = 8,
  kStop = 16,
  kOther = 32,
  kWide = 64,
  kUnknown = 128
};

Group group_of(size_t byte) {
  if (byte >= 'a' && byte <= 'z') return kLower;
  if (byte >= 'A' && byte <= 'Z') return kUpper;
  if (byte >= '0' && byte <= '9') return kDigit;
  if (byte == '.' || byte == ',') return kStop;
  return byte == ' ' ? kSpace : byte == CutTable::kWide ? kWide : kOther;
}

CutTable find_cuts(const UnigramSpec& spec, std::span<const SuffixTrie::Key> entries) {
  // Unknown text is joined into one token, and so is the unknown piece's own spelling.
  std::array<bool, 128> is_known{};
  for (const auto& [key, id, characters, shorter] : entries) {
    if (key.size() == 1) is_known[CutTable::index_of(key[0])] = true;
  }
  for (const auto& [key, id, characters, shorter] : entries) {
    if (id != spec.unknown_id) continue;
    is_known[CutTable::index_of(key.front())] = is_known[CutTable::index_of(key.back())] = false;
  }
  CutTable cuts;
  for (size_t byte = 0; byte < CutTable::kWide; ++byte) {
    cuts.left[byte] = is_known[byte] ? group_of(byte) : kUnknown;
    cuts.right[byte] = is_known[byte] ? 0 : kUnknown;
  }
  cuts.left[CutTable::kWide] = kWide;
  for (const auto& [key, id, characters, shorter] : entries) {
    for (size_t at = 1; at < key.size(); ++at) {
      cuts.right[CutTable::index_of(key[at])] |= cuts.left[CutTable::index_of(key[at - 1])];
    }
  }
  cuts.left[CutTable::kWide] |= kUnknown;
  cuts.right[CutTable::kWide] |= kUnknown;
  if (spec.spaces.split) cuts.right[' '] = 0;
  return cuts;
}

template <typename Score>
std::vector<Ending<Score>> find_endings(std::span<const Link> links) {
  constexpr size_t kPieces = Ending<Score>::kPieces;
  Ending<Score> none{};
  none.scores.fill(static_cast<Score>(kNever));
  none.ids.fill(none.kNoId);
  std::vector<Ending<Score>> endings(links.size(), none);
  for (TokenId longest = 0; longest < links.size(); ++longest) {
    Ending<Score> ending = none;
    for (TokenId id = longest; !ending.is_whole(); id = links[id].shorter) {
      const auto [score, shorter, characters] = links[id];
      if (characters == 0 || characters > kPieces || static_cast<Score>(score) != score) break;
      ending.scores[kPieces - characters] = static_cast<Score>(score);
      ending.ids[kPieces - characters] = id;
    }
    if (ending.is_whole()) endings[longest] = ending;
  }
  return endings;
}

std::unique_ptr<Model> make_model(UnigramTables tables) {
  ScoredPieces& pieces = tables.pieces;
  if (pieces.rules == UnigramSpec::Rules::kTokenizers) {
    pieces.endings = find_endings<double>(pieces.links);
  } else {
    pieces.endings = find_endings<float>(pieces.links);
  }
  return std::make_unique<Unigram>(std::move(tables));
}

}  // namespace

ModelPair make_unigram(const UnigramSpec& spec, const Vocabulary& vocabulary,
                       std::span<const TokenId> special) {
  UnigramTables tables{{{}, {}, {}, spec.unknown_id, spec.rules, spec.byte_fallback, {}}, spec.spaces, {}, 1};
  ScoredPieces& pieces = tables.pieces;
  pieces.links.assign(vocabulary.size(), {kNever, 0, 0});
  pieces.links.push_back({spec.unknown_score, 0, 1});
  double largest = std::max(std::abs(spec.unknown_score), 1.0);
  std::vector<std::string> keys;
  std::vector<SuffixTrie::Key> entries;
  keys.reserve(spec.pieces.size());
  for (const auto& [text, id, score] : spec.pieces) {
    largest = std::max(largest, std::abs(score));
    // In the references no space is left in the text by now.
    if (text.empty() || text.find(' ') != std::string_view::npos) continue;
    entries.push_back({keys.emplace_back(replace_all(text, kMetaspace, " ")), id});
    pieces.links[id].score = score;
  }
  if (largest > 1e18) return {};
  tables.largest_score = largest;
  for (size_t byte = 0; byte < pieces.byte_ids.size(); ++byte) {
    constexpr std::string_view kDigits = "0123456789ABCDEF";
    pieces.byte_ids[byte] =
        vocabulary.find_piece(std::string("<0x") + kDigits[byte / 16] + kDigits[byte % 16] + '>');
  }
  tables.cuts = find_cuts(spec, entries);
  pieces.trie = std::make_shared<SuffixTrie>(entries, pieces.unknown_character());
  for (const auto& [key, id, characters, shorter] : entries) {
    if (characters != 0) pieces.links[id] = {pieces.links[id].score, shorter, characters};
  }

  ModelPair models{make_model(tables), nullptr};
  if (special.empty()) return models;
  for (const TokenId id : special) pieces.links[id].score = kNever;
  models.plain_model = make_model(std::move(tables));
  return models;
}

}  // namespace tokenloom
