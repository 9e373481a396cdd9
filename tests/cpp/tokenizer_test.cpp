#include <gtest/gtest.h>

#include <map>
#include <string>
#include <thread>
#include <vector>

#include "base/random.hpp"
#include "tokenizer/batch.hpp"
#include "tokenizer/hosted_tokenizer.hpp"
#include "tokenizer/literal_finder.hpp"
#include "tokenizer/load/load.hpp"
#include "tokenizer/normalize/edits.hpp"
#include "tokenizer/normalize/sentencepiece.hpp"
#include "tokenizer/normalize/unicode_steps.hpp"
#include "tokenloom/error.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

using Ids = std::vector<TokenId>;

constexpr std::string_view kUnigram = R"({
  "added_tokens": [{"id": 1, "content": "</s>", "special": true, "normalized": false, "lstrip": true,
                    "rstrip": false, "single_word": false}],
  "normalizer": {"type": "NFKC"},
  "pre_tokenizer": {"type": "Metaspace", "replacement": "▁"},
  "decoder": {"type": "Metaspace", "replacement": "▁"},
  "model": {"unk_id": 0, "vocab": [["<unk>", 0], ["</s>", 0], ["▁", -2], ["a", -3], ["b", -3], ["▁ab", -4],
                                   ["aa", -4.5], [".", -1], ["é", -5]]}})";

constexpr std::string_view kWordPiece = R"({
  "normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "lowercase": true},
  "pre_tokenizer": {"type": "BertPreTokenizer"},
  "model": {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100,
            "vocab": {"[UNK]": 0, "a": 1, "##b": 2, "ab": 3, "##e": 4, ".": 5}}})";

std::string random_text(Random& random, size_t parts) {
  static const std::vector<std::string> kParts = {"a", "a",      "b",      " ",  " ",  "  ", ".",    "\n",
                                                  "É", "\u0301", "\u0323", "語", "Ａ", "▁",  "</s>", "😀"};
  std::string text;
  while (parts-- > 0) text += kParts[random.below(kParts.size())];
  return text;
}

// The text gets an allocation of exactly its size, so that a sanitizer sees any read past it.
Ids encode(const Tokenizer& tokenizer, std::string_view text,
           SpecialText special_text = SpecialText::kMatch) {
  const std::vector<char> exact(text.begin(), text.end());
  const std::string_view view(exact.data(), exact.size());
  EncodedTexts out;
  tokenizer.encode({&view, 1}, special_text, out);
  return {out.ids.values.begin(), out.ids.values.end()};
}

TEST(Tokenizer, RunsUnigramFromJson) {
  const auto tokenizer = load_tokenizer_json(kUnigram).tokenizer;
  EXPECT_EQ(encode(*tokenizer, "ab aae\u0301 </s>語語."), (Ids{5, 2, 6, 8, 1, 2, 0, 7}));
  EXPECT_EQ(encode(*tokenizer, "a</s>", SpecialText::kPlain), (Ids{2, 3, 0}));
  EXPECT_EQ(tokenizer->decode(Ids{5, 2, 6, 1}, false), "ab aa</s>");
  EXPECT_EQ(tokenizer->decode(Ids{5, 2, 6, 1}, true), "ab aa");
  EXPECT_THROW(tokenizer->decode(Ids{9}, false), DataError);
}

TEST(Tokenizer, RunsWordPieceFromJson) {
  EXPECT_EQ(encode(*load_tokenizer_json(kWordPiece).tokenizer, "AbbÉ.a\n語ax"), (Ids{3, 2, 4, 5, 1, 0, 0}));
}

TEST(Tokenizer, KeepsATemplatesTokensApartFromUsersWords) {
  const auto tokenizer = load_tokenizer_json(kUnigram).tokenizer;
  const ByteRange words{4, 8};
  const TemplatedText text{"</s></s></s>", {&words, 1}};
  EncodedTexts out;
  tokenizer->encode_templated({&text, 1}, {}, out);
  EXPECT_EQ(Ids(out.ids.values.begin(), out.ids.values.end()), (Ids{1, 2, 0, 1}));
  EXPECT_TRUE(out.has_special_text[0]);
}

TEST(Tokenizer, NamesWhatItCannotRunAndRefusesDamage) {
  const LoadedTokenizer loaded = load_tokenizer_json(replace_all(kUnigram, "NFKC", "Nmt"));
  EXPECT_EQ(loaded.tokenizer, nullptr);
  EXPECT_NE(loaded.unsupported.find("Nmt"), std::string::npos);
  for (size_t size = 0; size < kUnigram.size(); ++size) {
    EXPECT_THROW(load_tokenizer_json(kUnigram.substr(0, size)), DataError);
  }
  EXPECT_THROW(load_sentencepiece(kUnigram), DataError);
  EXPECT_THROW(open_tokenizer("no/such/tokenizer.json"), DataError);
}

TEST(Tokenizer, GivesTheSameIdsOnAnyThreads) {
  Random random(1);
  std::vector<std::string> texts;
  std::vector<WideText> views;
  texts.reserve(300);
  while (texts.size() < 300) {
    const std::string& text = texts.emplace_back(random_text(random, random.below(1500)));
    views.push_back({text.data(), text.size(), WideText::Encoding::kUtf8});
  }
  for (const std::string_view file : {kUnigram, kWordPiece}) {
    const auto tokenizer = load_tokenizer_json(file).tokenizer;
    const Ragged<TokenId> rows = encode_batch(*tokenizer, views, SpecialText::kMatch, 4);
    ASSERT_EQ(rows.size(), texts.size());
    for (size_t row = 0; row < rows.size(); ++row) {
      ASSERT_EQ(Ids(rows[row].begin(), rows[row].end()), encode(*tokenizer, texts[row]));
    }
  }
}

TEST(Tokenizer, AHostAnswersOrCancels) {
  const auto channel = std::make_shared<TokenizerChannel>();
  const auto tokenizer = make_hosted_tokenizer(channel, load_tokenizer_json(kUnigram).vocabulary);
  std::thread host([&] {
    const auto call = channel->take();
    channel->answer(*call, {{{static_cast<TokenId>(call->request.texts[0].size())}}, {false}, ""});
    channel->take();
    channel->close();
  });
  EXPECT_EQ(encode(*tokenizer, "abc"), Ids{3});
  EXPECT_THROW(encode(*tokenizer, "abc"), Cancelled);
  host.join();
}

TEST(Normalizers, ShortcutsAgreeWithTheWholeAlgorithm) {
  using unicode::Form;
  Random random(2);
  for (int turn = 0; turn < 2000; ++turn) {
    const std::string text = random_text(random, 1 + random.below(40));
    const std::vector<char> exact(text.begin(), text.end());
    const std::string_view view(exact.data(), exact.size());
    for (const Form form : {Form::kNfc, Form::kNfd, Form::kNfkc, Form::kNfkd}) {
      std::string expected;
      unicode::append_normalized(text, form, unicode::PropertyTable::get(), expected);
      Buffer<char> out;
      ASSERT_EQ(make_unicode_form(form, unicode::PropertyTable::get())->normalize(view, out), expected);
    }
    for (const NormalizerPtr& step : {make_join_words(), make_sentencepiece_normalizer({})}) {
      Buffer<char> out;
      const std::string_view result = step->normalize(view, out);
      ASSERT_TRUE(utf8::is_valid(result));
      ASSERT_EQ(result.find("  "), std::string_view::npos);
    }
  }
}

TEST(LiteralFinder, FindsTheLeftmostLongest) {
  Random random(3);
  for (int turn = 0; turn < 300; ++turn) {
    const auto letters = [&, alphabet = 2 + random.below(20)](size_t size) {
      std::string text;
      while (text.size() < size) text += static_cast<char>('<' + random.below(alphabet));
      return text;
    };
    std::map<std::string, uint32_t> literals;
    for (uint32_t count = 1 + random.below(60); count > 0; --count)
      literals[letters(1 + random.below(5))] = count;
    std::vector<ByteTrie::Entry> entries;
    entries.reserve(literals.size());
    for (const auto& [key, value] : literals) entries.push_back({key, value});
    const LiteralFinder finder(entries);

    const std::string text = letters(random.below(100));
    LiteralFinder::Found expected;
    for (size_t from = text.size(); from-- > 0;) {
      for (const auto& [key, value] : literals) {
        if (text.compare(from, key.size(), key) == 0) expected = {from, from + key.size(), value};
      }
      const LiteralFinder::Found found = finder.find(text, from);
      ASSERT_EQ(std::tie(found.begin, found.end, found.value),
                std::tie(expected.begin, expected.end, expected.value));
    }
  }
}

}  // namespace
}  // namespace tokenloom
