#include "tokenizer/regex/pretokenizer.hpp"

#include <algorithm>
#include <cstring>

#include "tokenizer/unsupported.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom::regex {
namespace {

using Pieces = Pretokenizer::Pieces;
using Symbol = Cutter::Symbol;

constexpr size_t kMostSteps = 32;
// ASCII is converted this many bytes at a time.
constexpr size_t kGroup = 16;

bool starts_with_ascii_group(std::string_view text, size_t at) {
  if (text.size() - at < kGroup) return false;
  uint64_t words[2];
  std::memcpy(words, &text[at], kGroup);
  return ((words[0] | words[1]) & 0x8080808080808080) == 0;
}

char mark_of(Symbol symbol) { return static_cast<char>(symbol << 7); }

char* cleared_marks(Buffer<char>& buffer, size_t size) {
  return static_cast<char*>(std::memset(buffer.spare(size + Pieces::kPadding), 0, size + Pieces::kPadding));
}

Pieces with_leading_spaces(const Pieces& pieces, Buffer<char>& text, Buffer<char>& marks) {
  char* const out = text.spare(2 * pieces.text.size());
  char* const out_marks = cleared_marks(marks, 2 * pieces.text.size());
  size_t size = 0;
  for (size_t at = 0; at < pieces.text.size(); ++at) {
    const char mark = at == 0 ? Pieces::kStart : pieces.marks == nullptr ? '\0' : pieces.marks[at];
    out_marks[size] = mark;
    out[size] = ' ';
    size += static_cast<size_t>(mark != 0) & static_cast<size_t>(pieces.text[at] != ' ');
    out[size++] = pieces.text[at];
  }
  return {{out, size}, out_marks};
}

Alphabet alphabet_of(std::span<const Split> splits) {
  if (splits.size() > kMostSteps) throw Unsupported("more than 32 steps");
  std::vector<const Tree*> patterns;
  for (const Split& split : splits) patterns.push_back(&split.pattern);
  return Alphabet(patterns);
}

}  // namespace

Pretokenizer::Stage::Stage(Kind stage_kind, std::span<const Split> splits)
    : kind(stage_kind), alphabet(alphabet_of(splits)) {
  for (const Split& split : splits) {
    cutters.emplace_back(split, alphabet);
    removes |= split.behavior == Split::Behavior::kRemoved;
  }
  for (char32_t byte = 0; byte < 0x80; ++byte) byte_symbols[byte] = alphabet.letter_of(byte) * 2;
}

void Pretokenizer::add_splits(std::span<const Split> splits) {
  stages_.emplace_back(Stage::Kind::kCharacters, splits);
}

void Pretokenizer::add_byte_splits(std::span<const Split> splits, std::span<const char32_t, 256> spellings) {
  if (splits.empty()) return;
  Stage& stage = stages_.emplace_back(Stage::Kind::kBytes, splits);
  if (stage.removes) throw Unsupported("a step that removes bytes");
  for (size_t byte = 0; byte < spellings.size(); ++byte) {
    stage.byte_symbols[byte] = stage.alphabet.letter_of(spellings[byte]) * 2;
  }
}

void Pretokenizer::add_leading_spaces() {
  stages_.emplace_back(Stage::Kind::kLeadingSpaces, std::span<const Split>());
}

void Pretokenizer::Stage::read(const Pieces& pieces, Buffer<Symbol>& symbols) const {
  const std::string_view text = pieces.text;
  symbols.clear();
  Symbol* out = symbols.spare(text.size());
  const auto start_at = [marks = pieces.marks](size_t at) {
    return static_cast<Symbol>(marks == nullptr ? 0 : static_cast<uint8_t>(marks[at]) >> 7);
  };
  for (size_t at = 0; at < text.size();) {
    const size_t end = std::min(at + kGroup, text.size());
    if (kind == Kind::kBytes || starts_with_ascii_group(text, at)) {
      for (; at < end; ++at) *out++ = byte_symbols[static_cast<uint8_t>(text[at])] | start_at(at);
    }
    while (at < end) {
      const auto [code_point, size] = utf8::decode(&text[at]);
      *out++ = static_cast<Symbol>(alphabet.letter_of(code_point) * 2 | start_at(at));
      at += size;
    }
  }
  symbols.resize(out - symbols.data());
  symbols[0] |= Cutter::kStart;
}

Pieces Pretokenizer::Stage::write(std::string_view text, const Symbol* symbols, Buffer<char>& kept,
                                  Buffer<char>& marks) const {
  char* const out_marks = marks.spare(text.size() + Pieces::kPadding);
  char* const out = removes ? kept.spare(text.size()) : nullptr;
  size_t size = 0;
  for (size_t at = 0; at < text.size();) {
    const bool is_flat =
        kind == Kind::kBytes ? text.size() - at >= kGroup : starts_with_ascii_group(text, at);
    std::array<Symbol, kGroup> group;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    if (is_flat) std::memcpy(group.data(), symbols, sizeof group);
    if (is_flat && !(removes && std::ranges::count(group, Cutter::kGone) != 0)) {
      for (size_t index = 0; index < kGroup; ++index) out_marks[size + index] = mark_of(group[index]);
      if (removes) std::memcpy(out + size, &text[at], kGroup);
      at += kGroup;
      size += kGroup;
      symbols += kGroup;
      continue;
    }
    for (const size_t end = std::min(at + kGroup, text.size()); at < end; ++symbols) {
      const size_t char_size = kind == Kind::kBytes ? 1 : utf8::char_size(text[at]);
      std::memset(out_marks + size, 0, 4);
      out_marks[size] = mark_of(*symbols);
      if (removes) {
        for (size_t index = 0; index < char_size; ++index) out[size + index] = text[at + index];
      }
      size += *symbols == Cutter::kGone ? 0 : char_size;
      at += char_size;
    }
  }
  std::memset(out_marks + size, 0, Pieces::kPadding);
  return {removes ? std::string_view(out, size) : text, out_marks};
}

Pieces Pretokenizer::split(std::string_view text, Scratch& scratch) const {
  Pieces pieces{text, nullptr};
  for (size_t index = 0; index < stages_.size() && !pieces.text.empty(); ++index) {
    const Stage& stage = stages_[index];
    Buffer<char>& kept = scratch.texts[pieces.text.data() == scratch.texts[0].data() ? 1 : 0];
    Buffer<char>& marks = scratch.marks[index % 2];
    if (stage.kind == Stage::Kind::kLeadingSpaces) {
      pieces = with_leading_spaces(pieces, kept, marks);
      continue;
    }
    stage.read(pieces, scratch.symbols);
    for (const Cutter& cutter : stage.cutters) cutter.cut(scratch.symbols, scratch.states);
    pieces = stage.write(pieces.text, scratch.symbols.data(), kept, marks);
  }
  return pieces;
}

}  // namespace tokenloom::regex
