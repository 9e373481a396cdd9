#pragma once

#include <span>
#include <string_view>

#include "tokenloom/tokenizer.hpp"

namespace tokenloom {

// As Tokenizer::encode, except that kPlain also keeps `markers` as text, special or not.
EncodedTexts encode_words(const Tokenizer& tokenizer, std::span<const std::string_view> texts,
                          SpecialText special_text, std::span<const TokenId> markers);

// How many ids the two start with alike. Where one encodes a text and the other its beginning, that is the
// number of tokens that lie wholly in the beginning.
size_t shared_ids(std::span<const TokenId> first, std::span<const TokenId> second);

}  // namespace tokenloom
