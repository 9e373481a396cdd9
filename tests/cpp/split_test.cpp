#include <memory>

#include "backends.hpp"
#include "tokenizer/split/matcher.hpp"
#include "tokenizer/split/splitter.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

using Family = SplitPattern::Family;
using Pieces = std::vector<std::string_view>;

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): a failure would only fail the tests.
const std::vector<SplitPattern> kPatterns = {{Family::kGpt2, 0},
                                             {Family::kGpt2, 1},
                                             {Family::kLlama3, 1},
                                             {Family::kLlama3, 3},
                                             {Family::kLlama3, 1, true},
                                             {Family::kO200k, 3},
                                             {Family::kO200k, 1, false, false},
                                             {Family::kDeepSeek, 3}};

// Every class, in every size that it comes in.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): a failure would only fail the tests.
const std::vector<std::string> kClassSamples = {
    "a",      "s",          "S",          "l",          "re",         "E",          "'",         "'",
    "'s",     "'ll",        " ",          " ",          "\n",         "\n",         "\r",        "\t",
    "/",      "!",          "7",          "123",        "\x01",       "é",          "É",         "\u017f",
    "\u0301", "\u00a0",     "\u00b2",     "\u00ab",     "\u00ad",     "\u02b0",     "漢",        "の",
    "한",     "\u3000",     "。",         "\u30fb",     "\u3099",     "\u3040",     "\uff11",    "\u200b",
    "\ufe0f", "\U0001f600", "\U00020000", "\U0001d7ce", "\U0001d400", "\U00011de0", "\U000e0100"};

Pieces match_all(const SplitPattern& pattern, std::string_view text) {
  Pieces pieces;
  for (; !text.empty(); text.remove_prefix(pieces.back().size())) {
    pieces.push_back(text.substr(0, match_pretoken(pattern, text)));
  }
  return pieces;
}

TEST(Matcher, FollowsEachPattern) {
  const std::string_view text = "We'LL getURL  12345;\n// 漢字ok\n \n x";
  EXPECT_EQ(match_all({Family::kGpt2, 0}, text),
            (Pieces{"We", "'", "LL", " getURL", " ", " 12345", ";", "\n", "//", " 漢字ok", "\n \n", " x"}));
  EXPECT_EQ(match_all({Family::kLlama3, 3}, text),
            (Pieces{"We", "'LL", " getURL", " ", " ", "123", "45", ";\n", "//", " 漢字ok", "\n \n", " x"}));
  EXPECT_EQ(match_all({Family::kO200k, 3}, text),
            (Pieces{"We'LL", " get", "URL", " ", " ", "123", "45", ";\n//", " 漢字ok", "\n \n", " x"}));
  EXPECT_EQ(match_all({Family::kDeepSeek, 3}, text), (Pieces{"We", "'LL", " getURL", "  ", "123", "45", ";\n",
                                                             "//", " ", "漢字", "ok", "\n \n", " x"}));
}

TEST(SplitPattern, IsRecognizedOnlyInFull) {
  EXPECT_EQ(recognize_split_pattern(Pieces{kGpt2Regex}), SplitPattern{});
  EXPECT_EQ(recognize_split_pattern(Pieces{kDigitsStep, kGpt2Regex}), (SplitPattern{Family::kGpt2, 1}));
  EXPECT_FALSE(recognize_split_pattern(Pieces{kGpt2Regex, kDigitsStep}));
  EXPECT_FALSE(recognize_split_pattern(Pieces{kGpt2Regex.substr(3)}));
  EXPECT_FALSE(recognize_split_pattern(Pieces{}));
}

TEST(Utf8, RoundTripsAndRejectsDamage) {
  for (char32_t code_point = 0; code_point <= 0x10FFFF; code_point += code_point < 0x11000 ? 1 : 63) {
    std::string text;
    utf8::append(code_point, text);
    ASSERT_EQ(utf8::decode(text.data()).code_point, code_point);
    ASSERT_EQ(utf8::is_valid(text), code_point < 0xD800 || code_point > 0xDFFF);
  }
  for (const char* damaged : {"\x80", "\xC0\x80", "\xE0\x80\x80", "\xE3\x81", "\xF4\x90\x80\x80", "\xC3("}) {
    EXPECT_EQ(utf8::valid_prefix_size(std::string("nine bytes") + damaged), 10);
  }
}

using Split = OnEachBackend;
ON_EACH_BACKEND(Split);

TEST_P(Split, AgreesWithTheMatcher) {
  const auto chunk = std::make_unique<Chunk>();
  for (const SplitPattern& pattern : kPatterns) {
    const auto splitter = std::make_unique<Splitter>(pattern);
    for (int round = 0; round < 400; ++round) {
      const std::string text = random_text(kClassSamples, 1 + below(round % 4 == 0 ? 1200 : 100));
      const Pieces expected = match_all(pattern, text);
      // A chunk may end anywhere, and what it calls settled must not depend on the rest.
      size_t cut = round % 2 == 0 ? text.size() : 1 + below(text.size());
      while (cut < text.size() && utf8::is_continuation(text[cut])) ++cut;
      chunk->load(std::string_view(text).substr(0, cut));
      const Chunk::Masks& starts = splitter->split(*chunk);
      const auto bounds =
          chunk->list_bounds(starts, cut == text.size() ? cut : splitter->settled_size(*chunk));
      Pieces found;
      for (size_t at = 1; at < bounds.size(); ++at) {
        found.push_back(chunk->text().substr(bounds[at - 1], bounds[at] - bounds[at - 1]));
      }
      ASSERT_EQ(found, Pieces(expected.begin(), expected.begin() + std::min(found.size(), expected.size())))
          << "family " << static_cast<int>(pattern.family) << ": " << testing::PrintToString(text);
    }
  }
}

}  // namespace
}  // namespace tokenloom
