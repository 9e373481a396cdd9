#pragma once

#include <string>
#include <string_view>

#include "tokenizer/normalize/normalizer.hpp"

// The steps that edit a text without Unicode's tables.
namespace tokenloom {

// Removes white space from the ends.
NormalizerPtr make_strip(bool left, bool right);

NormalizerPtr make_prepend(std::string prefix);

// Puts a space before a text that does not start with one, nor with `equivalent` if that is given.
NormalizerPtr make_leading_space(std::string_view equivalent = {});

// `pattern` must not be empty.
NormalizerPtr make_replace(std::string pattern, std::string replacement);

// Replaces each run of two or more spaces.
NormalizerPtr make_replace_space_runs(std::string replacement);

// WhitespaceSplit and Metaspace in one: leaves one space before each word but the first, and no other white
// space. A word that starts with U+2581 gets none.
NormalizerPtr make_join_words();

// `pattern` must not be empty.
std::string replace_all(std::string_view text, std::string_view pattern, std::string_view replacement);

}  // namespace tokenloom
