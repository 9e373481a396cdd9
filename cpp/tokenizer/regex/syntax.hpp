#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "unicode/char_set.hpp"

namespace tokenloom::regex {

using unicode::CharSet;

// The engines read one pattern differently: docs/tokenizers.md has the table.
enum class Dialect : uint8_t {
  kOniguruma,  // `tokenizers` before version 1.
  kFancy,      // fancy-regex, in `tiktoken` and `tokenizers` 1.
  kImitated,   // Oniguruma's syntax, as `tokenizers` 1 has fancy-regex read it.
};

// A regular expression without its dialect: anchors have become looks, and flags are applied.
struct Tree {
  enum class Kind : uint8_t {
    kSequence,
    kChoice,  // The first part that leads to a match.
    kChar,    // One of `set`.
    kRepeat,
    kAtomic,
    kAhead,
    kBehind,       // The character before is one of `set`.
    kSearchStart,  // \G: the last match ended here, or the text starts here.
  };
  static constexpr uint32_t kUnbounded = UINT32_MAX;

  static Tree of(CharSet set) { return {.kind = Kind::kChar, .set = std::move(set)}; }
  bool can_be_empty() const;

  Kind kind = Kind::kSequence;
  std::vector<Tree> parts{};
  CharSet set{};
  uint32_t least = 0;
  uint32_t most = 0;
  bool is_lazy = false;
  bool is_negated = false;
};

// `pattern` is valid UTF-8. Throws Unsupported for all whose meaning in the dialect is not certain.
Tree parse(std::string_view pattern, Dialect dialect);

}  // namespace tokenloom::regex
