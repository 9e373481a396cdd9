// The models against plain, slow BPE, on random vocabularies with merges in orders that no trainer gives.

#include "tokenizer/bpe/bpe.hpp"

#include <map>

#include "backends.hpp"
#include "tokenizer/bpe/merger.hpp"
#include "tokenizer/split/chunk.hpp"
#include "tokenizer/split/matcher.hpp"
#include "tokenloom/error.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

using Strings = std::vector<std::string>;
using Ids = std::vector<TokenId>;

Strings chars_of(std::string_view text) {
  Strings chars;
  for (; !text.empty(); text.remove_prefix(chars.back().size()))
    chars.emplace_back(text.substr(0, utf8::char_size(text[0])));
  return chars;
}

Strings spell_bytes(std::string_view text) {
  std::string spelled;
  for (const char signed_byte : text) {
    const auto byte = static_cast<uint8_t>(signed_byte);
    const bool is_gap = byte >= 0x7F && byte <= 0xA0;
    utf8::append(byte <= 0x20 ? 0x100 + byte : is_gap ? 0xA2 + byte : byte == 0xAD ? 0x143 : byte, spelled);
  }
  return chars_of(spelled);
}

struct PlainBpe {
  void add(const std::string& token) { ids.try_emplace(token, static_cast<TokenId>(ids.size())); }

  Strings merge(Strings symbols) const {
    for (;;) {
      std::pair<size_t, size_t> best(SIZE_MAX, 0);
      for (size_t at = 0; at + 1 < symbols.size(); ++at) {
        const auto found = ranks.find({symbols[at], symbols[at + 1]});
        if (found != ranks.end()) best = std::min(best, {found->second, at});
      }
      if (best.first == SIZE_MAX) return symbols;
      symbols[best.second] += symbols[best.second + 1];
      symbols.erase(symbols.begin() + static_cast<ptrdiff_t>(best.second) + 1);
    }
  }

  BpeVocabulary vocabulary() const {
    BpeVocabulary made;
    for (const auto& [text, id] : ids) made.tokens.push_back({text, id});
    std::map<size_t, BpeVocabulary::Merge> by_rank;
    for (const auto& [pair, rank] : ranks) by_rank[rank] = {pair.first, pair.second};
    for (const auto& [rank, merge] : by_rank) made.merges.push_back(merge);
    return made;
  }

  std::map<std::string, TokenId> ids;
  std::map<std::pair<std::string, std::string>, size_t> ranks;
};

Ids encode(ModelEncoder& encoder, std::string_view text) {
  // An exact copy on the heap lets a sanitizer see any read outside the text.
  const std::vector<char> copy(text.begin(), text.end());
  Buffer<TokenId> ids;
  encoder.encode({copy.data(), copy.size()}, ids);
  return {ids.begin(), ids.end()};
}

class Bpe : public OnEachBackend {
 protected:
  // Learns merges of random neighbours. One in eight gets a random, earlier rank.
  template <typename ToSymbols>
  void train(PlainBpe& bpe, const Strings& parts, size_t count, ToSymbols to_symbols) {
    for (size_t step = 1; step <= count; ++step) {
      const Strings symbols =
          bpe.merge(to_symbols(pick(parts) + pick(parts) + (below(2) == 0 ? pick(parts) : "")));
      if (symbols.size() < 2) continue;
      const size_t at = below(symbols.size() - 1);
      bpe.ranks[{symbols[at], symbols[at + 1]}] = (below(8) == 0 ? below(step) : step) * 1000 + step;
      bpe.add(symbols[at] + symbols[at + 1]);
    }
  }

  Strings some_of(const Strings& parts) {
    Strings chosen(3 + below(5));
    for (std::string& part : chosen) part = pick(parts);
    return chosen;
  }

  std::string text_of(const Strings& parts, size_t count) {
    std::string text;
    while (count-- > 0) text += pick(parts);
    return text;
  }
};
ON_EACH_BACKEND(Bpe);

// Wide characters that share first and last bytes.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): a failure would only fail the tests.
const Strings kParts = {"a",  "b",  " ",  "!",  "\n", "é",  "й",          "の",
                        "な", "ヮ", "漢", "字", "宮", "。", "\U00020bae", "\U0001f600"};

TEST_P(Bpe, ByteLevelMatchesPlainMerging) {
  const SplitPattern pattern{SplitPattern::Family::kLlama3, 3};
  for (int round = 0; round < 24; ++round) {
    const Strings parts = some_of(kParts);
    const bool ignore_merges = round % 3 == 0;
    const int lacking = round % 8 == 1 ? '!' : round % 8 == 2 ? 0xAE : round % 8 == 4 ? 0xF0 : -1;
    PlainBpe bpe;
    for (int byte = 0; byte < 256; ++byte) {
      if (byte != lacking) bpe.add(spell_bytes(std::string(1, static_cast<char>(byte)))[0]);
    }
    const auto known_bytes = [&](std::string_view text) {
      Strings symbols = spell_bytes(text);
      std::erase_if(symbols, [&](const std::string& symbol) { return !bpe.ids.contains(symbol); });
      return symbols;
    };
    const auto spell = [](std::string_view text) {
      std::string whole;
      for (const std::string& symbol : spell_bytes(text)) whole += symbol;
      return whole;
    };
    train(bpe, parts, 5 + below(60), known_bytes);
    for (int extra = 0; extra < 2; ++extra) bpe.add(spell(text_of(parts, 1 + below(3))));
    BpeVocabulary vocabulary = bpe.vocabulary();
    vocabulary.ignore_merges = ignore_merges;
    const auto model = make_byte_level_bpe(vocabulary, pattern);
    const auto encoder = model->make_encoder();

    for (int sample = 0; sample < 20; ++sample) {
      const std::string text = text_of(parts, below(sample == 0 ? 40 : 9));
      Ids expected;
      for (std::string_view rest = text; !rest.empty();) {
        const std::string_view word = rest.substr(0, match_pretoken(pattern, rest));
        const bool is_whole = ignore_merges && bpe.ids.contains(spell(word));
        for (const std::string& token : is_whole ? Strings{spell(word)} : bpe.merge(known_bytes(word))) {
          expected.push_back(bpe.ids.at(token));
        }
        rest.remove_prefix(word.size());
      }
      ASSERT_EQ(encode(*encoder, text), expected) << "round " << round << ": " << text;
    }
  }
}

TEST_P(Bpe, MetaspaceMatchesPlainMerging) {
  for (int round = 0; round < 16; ++round) {
    Strings parts = some_of(kParts);
    std::replace(parts.begin(), parts.end(), std::string(" "), std::string("▁"));
    parts.emplace_back("▁");
    PlainBpe bpe;
    bpe.add("<unk>");
    for (const std::string& part : parts) bpe.add(part);
    train(bpe, parts, below(30), chars_of);
    BpeVocabulary vocabulary = bpe.vocabulary();
    vocabulary.unk_token = "<unk>";
    vocabulary.fuse_unk = true;
    const auto model = make_metaspace_bpe(vocabulary, {SpaceRules::Prefix::kAlways});
    const auto encoder = model->make_encoder();

    parts.insert(parts.end(), {" ", "?", "鬱"});
    for (int sample = 0; sample < 10; ++sample) {
      const std::string text = text_of(parts, 1 + below(sample == 0 ? 100 : 20));
      Strings symbols = chars_of("▁" + text);
      std::replace(symbols.begin(), symbols.end(), std::string(" "), std::string("▁"));
      Ids expected;
      for (const std::string& token : bpe.merge(symbols)) {
        const TokenId id = bpe.ids.contains(token) ? bpe.ids.at(token) : 0;
        if (id != 0 || expected.back() != 0) expected.push_back(id);
      }
      ASSERT_EQ(encode(*encoder, text), expected) << "round " << round << ": " << text;
    }
  }
}

TEST_P(Bpe, WordsLongerThanAChunkStayWhole) {
  PlainBpe bpe;
  for (const char* token : {"a", "aa", "Ġ", "Ġa", "▁", "▁a", "<unk>"}) bpe.add(token);
  bpe.ranks = {{{"Ġ", "a"}, 0}, {{"▁", "a"}, 1}, {{"a", "a"}, 2}};
  BpeVocabulary vocabulary = bpe.vocabulary();
  const auto byte_level = make_byte_level_bpe(vocabulary, {});
  vocabulary.unk_token = "<unk>";
  const auto metaspace = make_metaspace_bpe(vocabulary, {});
  for (const size_t size :
       {Chunk::kCapacity - 3, Chunk::kCapacity - 1, Chunk::kCapacity + 1, 2 * Chunk::kCapacity + 1}) {
    for (const auto& [model, spaced] : {std::pair{byte_level.get(), 3U}, {metaspace.get(), 5U}}) {
      Ids expected = {0, spaced};
      expected.insert(expected.end(), size / 2, 1);
      expected.push_back(spaced);
      ASSERT_EQ(encode(*model->make_encoder(), "a " + std::string(size, 'a') + " a"), expected);
    }
  }
}

// Ranks that fall from left to right let the end of a word decide its start, so no window is wide enough.
TEST_P(Bpe, TheEndOfALongWordCanDecideItsStart) {
  for (const TokenId size : {15U, 62U, 63U, 3001U, 3002U}) {
    std::vector<Merge> merges;
    Ragged<TokenId> symbols;
    for (TokenId at = 0; at < size; ++at) {
      merges.push_back({at, at + 1, size - at, size + at});
      symbols.values.push_back(at);
    }
    symbols.close_row();
    Ids expected(size % 2, 0);
    for (TokenId at = size % 2; at < size; at += 2) expected.push_back(size + at);
    const MergeTable table(merges);
    Ragged<TokenId> ids;
    Merger(table).merge(symbols, ids);
    EXPECT_EQ(Ids(ids[0].begin(), ids[0].end()), expected);
  }
}

TEST(MergeTable, KeepsTheLaterOfTwoEqualPairs) {
  const MergeTable table(std::vector<Merge>{{1, 2, 0, 7}, {2, 1, 1, 8}, {1, 2, 2, 7}});
  EXPECT_EQ(table.find(1, 2)->rank, 2);
  EXPECT_EQ(table.find(2, 2), nullptr);
}

TEST(BpeVocabulary, IsRefusedOrDeclinedWhereItCannotBeMatched) {
  BpeVocabulary vocabulary;
  vocabulary.tokens = {{"a", 0}, {"b", 1}};
  EXPECT_EQ(make_metaspace_bpe(vocabulary, {}), nullptr);
  vocabulary.merges = {{"a", "b"}};
  EXPECT_THROW(make_byte_level_bpe(vocabulary, {}), DataError);
  vocabulary.tokens.push_back({"ab", 1});
  EXPECT_EQ(make_byte_level_bpe(vocabulary, {}), nullptr);
  EXPECT_THROW(make_sentencepiece_bpe({}, {}), DataError);
}

TEST(Backend, AnUnknownNameListsTheChoices) {
  try {
    simd::use_backend("mmx");
    FAIL();
  } catch (const RecipeError& error) {
    EXPECT_NE(std::string(error.what()).find("portable"), std::string::npos);
  }
}

}  // namespace
}  // namespace tokenloom
