#pragma once

#include <cstdint>
#include <vector>

#include "survey/matcher.hpp"

// A word is a stretch of letters, marks and digits, in lower case. An apostrophe counts for nothing, and all
// else parts words. Chinese and Japanese have no spaces, so each ideograph or kana is a word.
namespace tokenloom {

constexpr size_t kMostRunWords = 1000;

// Appends a hash of each run of `words` consecutive words.
void hash_word_runs(std::string_view text, size_t words, std::vector<uint64_t>& hashes);

// Matches a text that holds any of these runs.
std::shared_ptr<const Matcher> word_run_matcher(std::vector<uint64_t> hashes, size_t words);

}  // namespace tokenloom
