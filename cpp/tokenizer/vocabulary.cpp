#include "tokenizer/vocabulary.hpp"

#include <algorithm>
#include <bit>

#include "base/hash.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

void check_id(TokenId id) {
  if (id < Vocabulary::kIdLimit) return;
  throw DataError("the id " + std::to_string(id) + " is above the limit of 16,777,215");
}

}  // namespace

Vocabulary::Vocabulary(std::span<const Piece> pieces)
    : entry_by_text_(std::bit_ceil(2 * pieces.size() + 1), kAbsent) {
  size_t bytes = 0;
  for (const Piece& piece : pieces) {
    check_id(piece.id);
    size_ = std::max<size_t>(size_, piece.id + 1);
    bytes += piece.text.size();
  }
  if (bytes >= kAbsent) throw DataError("its tokens take more than 4 GiB");
  texts_.reserve(bytes);
  entries_.reserve(pieces.size());
  entry_by_id_.assign(size_, kAbsent);
  for (const auto& [text, id] : pieces) {
    uint32_t& slot = entry_by_text_[slot_of(text)];
    distinct_pieces_ += slot == kAbsent;
    slot = entry_by_id_[id] = static_cast<uint32_t>(entries_.size());
    entries_.push_back({static_cast<uint32_t>(texts_.size()), static_cast<uint32_t>(text.size()), id});
    texts_ += text;
  }
}

size_t Vocabulary::slot_of(std::string_view text) const {
  const size_t mask = entry_by_text_.size() - 1;
  size_t slot = hash_bytes(text) & mask;
  while (entry_by_text_[slot] != kAbsent && text_of(entry_by_text_[slot]) != text) slot = (slot + 1) & mask;
  return slot;
}

void Vocabulary::add(AddedToken token) {
  check_id(token.id);
  size_ = std::max<size_t>(size_, token.id + 1);
  added_by_spelling_[token.spelling] = token.id;
  const auto [place, is_new] = added_by_id_.try_emplace(token.id, added_.size());
  if (is_new) added_.emplace_back();
  added_[place->second] = std::move(token);
}

void Vocabulary::add_alias(AddedToken token) {
  added_by_spelling_[token.spelling] = token.id;
  added_.push_back(std::move(token));
}

std::optional<TokenId> Vocabulary::find(std::string_view spelling) const {
  const auto added = added_by_spelling_.find(std::string(spelling));
  return added != added_by_spelling_.end() ? added->second : find_piece(spelling);
}

std::optional<TokenId> Vocabulary::find_piece(std::string_view text) const {
  const uint32_t entry = entry_by_text_[slot_of(text)];
  if (entry == kAbsent) return std::nullopt;
  return entries_[entry].id;
}

std::optional<std::string_view> Vocabulary::spelling(TokenId id) const {
  if (const AddedToken* token = added_token(id)) return token->spelling;
  if (id >= entry_by_id_.size() || entry_by_id_[id] == kAbsent) return std::nullopt;
  return text_of(entry_by_id_[id]);
}

const AddedToken* Vocabulary::added_token(TokenId id) const {
  const auto place = added_by_id_.find(id);
  return place == added_by_id_.end() ? nullptr : &added_[place->second];
}

void Vocabulary::check_ids(std::span<const TokenId> ids) const {
  for (const TokenId id : ids) {
    if (!spelling(id)) reject_unknown_id(id, size_);
  }
}

void reject_unknown_id(int64_t id, size_t vocab_size) {
  throw DataError("cannot decode the id " + std::to_string(id) + ": no token has it in this vocabulary of " +
                  std::to_string(vocab_size) + ". Leave out padding and ignored labels first");
}

}  // namespace tokenloom
