#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tokenloom/tokenizer.hpp"

namespace tokenloom {

// What a search looks for in valid UTF-8. Thread-safe.
class Matcher {
 public:
  virtual ~Matcher() = default;

  // A stretch that matches.
  virtual std::optional<ByteRange> find(std::string_view text) const = 0;
};

// Any of these, letter for letter.
std::shared_ptr<const Matcher> literal_matcher(std::vector<std::string> spellings);

// Tokenizes only the texts that match, and gives the others no ids. An encoder that is built on it thus
// selects and formats its records as ever, at the speed of reading.
std::shared_ptr<const Tokenizer> sifting_tokenizer(std::shared_ptr<const Tokenizer> tokenizer,
                                                   std::shared_ptr<const Matcher> matcher);

}  // namespace tokenloom
