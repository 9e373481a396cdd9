#include "tokenizer/load/sentencepiece_file.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <string>
#include <unordered_set>

#include "tokenloom/error.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

using Kind = ScoredVocabulary::Kind;

// A field of a protocol buffer is known by its number and its wire type together.
constexpr uint64_t integer_field(uint64_t number) { return number << 3; }
constexpr uint64_t bytes_field(uint64_t number) { return number << 3 | 2; }
constexpr uint64_t float_field(uint64_t number) { return number << 3 | 5; }

class Message {
 public:
  explicit Message(std::string_view bytes) : rest_(bytes) {}

  // Moves to the next field, if there is one.
  bool next() {
    if (rest_.empty()) return false;
    tag = varint();
    if (tag >> 3 == 0) fail();
    switch (tag & 7) {
      case 0:
        integer = varint();
        break;
      case 1:
        take(8);
        break;
      case 2:
        bytes = take(varint());
        break;
      case 5:
        integer = 0;
        for (int shift = 0; const char byte : take(4)) {
          integer |= uint64_t{static_cast<uint8_t>(byte)} << shift;
          shift += 8;
        }
        break;
      default:
        fail();
    }
    return true;
  }

  uint64_t tag = 0;
  uint64_t integer = 0;
  std::string_view bytes;

 private:
  [[noreturn]] static void fail() { throw DataError("it is cut short, or is not a SentencePiece model"); }

  std::string_view take(uint64_t size) {
    if (size > rest_.size()) fail();
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  uint64_t varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<uint8_t>(take(1)[0]);
      value |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    fail();
  }

  std::string_view rest_;
};

ScoredVocabulary::Piece read_piece(std::string_view bytes) {
  ScoredVocabulary::Piece piece{{}, 0, Kind::kNormal};
  for (Message field(bytes); field.next();) {
    if (field.tag == bytes_field(1)) piece.text = field.bytes;
    if (field.tag == float_field(2)) piece.score = std::bit_cast<float>(static_cast<uint32_t>(field.integer));
    if (field.tag == integer_field(3) && field.integer >= 1 && field.integer <= 6) {
      piece.kind = static_cast<Kind>(field.integer);
    }
  }
  return piece;
}

void read_trainer(std::string_view bytes, SentencePieceFile& file) {
  for (Message field(bytes); field.next();) {
    if (field.tag == integer_field(3) && field.integer >= 1 && field.integer <= 4) {
      file.type = static_cast<SentencePieceFile::Type>(field.integer);
    }
    if (field.tag == integer_field(24)) file.whitespace_as_suffix = field.integer != 0;
    if (field.tag == integer_field(35)) file.vocabulary.byte_fallback = field.integer != 0;
    if (field.tag == bytes_field(44)) file.unknown_surface = field.bytes;
    if (field.tag == bytes_field(47) && !field.bytes.empty()) file.eos_piece = field.bytes;
    if (field.tag == bytes_field(48) && !field.bytes.empty()) file.pad_piece = field.bytes;
  }
}

void read_normalization(std::string_view bytes, SentencePieceFile::Normalization& rules) {
  for (Message field(bytes); field.next();) {
    if (field.tag == bytes_field(2)) rules.character_map = field.bytes;
    if (field.tag == integer_field(3)) rules.add_dummy_prefix = field.integer != 0;
    if (field.tag == integer_field(4)) rules.remove_extra_whitespaces = field.integer != 0;
    if (field.tag == integer_field(5)) rules.escape_whitespaces = field.integer != 0;
  }
}

bool spells_a_byte(std::string_view text) {
  return text.size() == 6 && text.starts_with("<0x") && text.find_first_not_of("0123456789ABCDEF", 3) == 5 &&
         text[5] == '>';
}

void check_pieces(const ScoredVocabulary& vocabulary) {
  // A control piece may be spelled as an ordinary one is.
  std::unordered_set<std::string_view> seen[2];
  seen[0].reserve(vocabulary.pieces.size());
  for (size_t id = 0; const auto& [text, score, kind] : vocabulary.pieces) {
    const auto fail = [id](const char* cause) { throw DataError("piece " + std::to_string(id) + cause); };
    if (text.empty() || !utf8::is_valid(text)) fail(" is empty or is not UTF-8");
    if (!std::isfinite(score)) fail(" has a score that is not a number");
    if (kind == Kind::kByte && !spells_a_byte(text)) fail(" is a byte piece that spells no byte");
    const bool is_reserved = kind == Kind::kControl || kind == Kind::kUnknown || kind == Kind::kByte;
    if (!seen[is_reserved].insert(text).second) fail(" is spelled as an earlier one is");
    ++id;
  }
  const auto count = [&](Kind kind) {
    return std::ranges::count(vocabulary.pieces, kind, &ScoredVocabulary::Piece::kind);
  };
  if (count(Kind::kUnknown) != 1) throw DataError("it does not have exactly one piece for unknown text");
  if (count(Kind::kByte) != (vocabulary.byte_fallback ? 256 : 0)) {
    throw DataError("its byte pieces do not agree with its byte_fallback setting");
  }
}

}  // namespace

SentencePieceFile::SentencePieceFile(std::string_view bytes) {
  bool has_normalizer = false;
  for (Message field(bytes); field.next();) {
    if (field.tag == bytes_field(1)) vocabulary.pieces.push_back(read_piece(field.bytes));
    if (field.tag == bytes_field(2)) read_trainer(field.bytes, *this);
    if (field.tag == bytes_field(3)) read_normalization(field.bytes, normalizer);
    if (field.tag == bytes_field(5)) read_normalization(field.bytes, denormalizer);
    has_normalizer |= field.tag == bytes_field(3);
  }
  // Every trainer writes one, after the pieces. Without this check, a file cut between two pieces would load.
  if (!has_normalizer) throw DataError("it is cut short, or is not a SentencePiece model");
  check_pieces(vocabulary);
  if (!utf8::is_valid(unknown_surface)) throw DataError("its unk_surface is not UTF-8");
  while (vocabulary.pieces[unknown_id].kind != Kind::kUnknown) ++unknown_id;
}

}  // namespace tokenloom
