#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "tokenizer/literal_finder.hpp"
#include "tokenizer/vocabulary.hpp"
#include "tokenloom/tokenizer.hpp"
#include "unicode/properties.hpp"

namespace tokenloom {

// Cuts a text at added tokens, by the rules of `tokenizers`.
class AddedTokenSplitter {
 public:
  AddedTokenSplitter() = default;
  // Finds each by its `spelling`, which for a normalized token must be the normalized one.
  explicit AddedTokenSplitter(std::vector<AddedToken> tokens);

  bool empty() const { return finder_.empty(); }

  // Calls `on_gap(range)` and `on_token(id)` in the text's order. `keep_as_text(token, range)` returns 0 to
  // take a token, or else the position at which to go on searching.
  template <typename KeepAsText, typename OnGap, typename OnToken>
  void split(std::string_view text, const KeepAsText& keep_as_text, const OnGap& on_gap,
             const OnToken& on_token) const {
    size_t done = 0;
    size_t spaces_end = 0;  // Saves scanning a run of white space once for each token inside it.
    for (size_t from = 0; const auto found = finder_.find(text, from);) {
      const AddedToken& token = tokens_[found.value];
      ByteRange range{found.begin, found.end};
      from = range.end;
      if (token.single_word && touches_word(text, range)) continue;
      if (const size_t resume = keep_as_text(token, range)) {
        from = resume;
        continue;
      }
      if (token.lstrip) range.begin = unicode::skip_spaces_back(text, std::max(range.begin, done), done);
      if (token.rstrip) range.end = spaces_end = unicode::skip_spaces(text, std::max(range.end, spaces_end));
      if (done < range.begin) on_gap(ByteRange{done, range.begin});
      if (range.begin < range.end) on_token(token.id);
      done = range.end;
    }
    if (done < text.size()) on_gap(ByteRange{done, text.size()});
  }

 private:
  static bool touches_word(std::string_view text, ByteRange range);

  std::vector<AddedToken> tokens_;
  LiteralFinder finder_;
};

}  // namespace tokenloom
