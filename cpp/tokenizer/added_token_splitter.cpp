#include "tokenizer/added_token_splitter.hpp"

#include "unicode/utf8.hpp"

namespace tokenloom {

AddedTokenSplitter::AddedTokenSplitter(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
  std::vector<ByteTrie::Entry> literals;
  literals.reserve(tokens_.size());
  for (const AddedToken& token : tokens_) {
    literals.push_back({token.spelling, static_cast<uint32_t>(literals.size())});
  }
  finder_ = LiteralFinder(std::move(literals));
}

bool AddedTokenSplitter::touches_word(std::string_view text, ByteRange range) {
  const auto is_word = [](const char* at) {
    return unicode::PropertyTable::get()[utf8::decode(at).code_point].has(unicode::kWord);
  };
  return (range.begin > 0 && is_word(utf8::previous(&text[range.begin]))) ||
         (range.end < text.size() && is_word(&text[range.end]));
}

}  // namespace tokenloom
