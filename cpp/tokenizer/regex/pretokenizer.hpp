#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "tokenizer/regex/cutter.hpp"

namespace tokenloom::regex {

// A sequence of pre-tokenizers, compiled. Immutable once it is built.
class Pretokenizer {
 public:
  struct Pieces {
    static constexpr char kStart = '\x80';
    // How many marks past the text's end may be read.
    static constexpr size_t kPadding = 64;

    std::string_view text;  // Without what was removed.
    const char* marks;      // One for each byte: kStart where a piece starts, and else 0.
  };

  // One thread's. Each stage reads what the one before wrote.
  struct Scratch {
    std::array<Buffer<char>, 2> texts, marks;
    Buffer<Cutter::Symbol> symbols;
    Buffer<uint16_t> states;

    // One huge document should not hold its memory for good.
    void trim() {
      if (symbols.capacity() > 2 << 20) *this = {};
    }
  };

  // These add the next steps, and throw Unsupported for those that the engine cannot run.
  void add_splits(std::span<const Split> splits);
  // For the steps after ByteLevel, which see each byte as the character that spells it.
  void add_byte_splits(std::span<const Split> splits, std::span<const char32_t, 256> spellings);
  // Puts a space before each piece that does not start with one.
  void add_leading_spaces();

  bool cuts_inside_characters() const {
    return !stages_.empty() && stages_.back().kind == Stage::Kind::kBytes;
  }

  // `text` is valid UTF-8, and not empty. The result may point into it, and into `scratch`.
  Pieces split(std::string_view text, Scratch& scratch) const;

 private:
  struct Stage {
    enum class Kind : uint8_t { kCharacters, kBytes, kLeadingSpaces };

    Stage(Kind stage_kind, std::span<const Split> splits);

    void read(const Pieces& pieces, Buffer<Cutter::Symbol>& symbols) const;
    Pieces write(std::string_view text, const Cutter::Symbol* symbols, Buffer<char>& kept,
                 Buffer<char>& marks) const;

    Kind kind;
    Alphabet alphabet;
    std::vector<Cutter> cutters;
    bool removes = false;
    std::array<Cutter::Symbol, 256> byte_symbols{};  // For kCharacters, only ASCII's count.
  };

  std::vector<Stage> stages_;
};

}  // namespace tokenloom::regex
