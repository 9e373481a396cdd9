#include "store/token_documents.hpp"

#include <algorithm>
#include <limits>

#include "simd/dispatch.hpp"
#include "store/shard_format.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

// Returns the largest id.
template <typename Stored, typename Id, Stored kIdBits = std::numeric_limits<Stored>::max()>
TokenId widen(const char* bytes, uint64_t count, Id* out) {
  Stored result = 0;
  simd::dispatch([=, &result](auto /*cpu*/) TOKENLOOM_INLINE {
    const auto* __restrict ids = reinterpret_cast<const Stored*>(bytes);
    Id* __restrict into = out;
    const uint64_t size = count;
    Stored largest = 0;
    for (uint64_t i = 0; i < size; ++i) {
      const Stored id = ids[i] & kIdBits;
      into[i] = id;
      largest = id > largest ? id : largest;
    }
    result = largest;
  });
  return result;
}

}  // namespace

void StoredDocument::apply_flags(Document& document) const {
  document.has_stored_loss = (flags & IndexEntry::kMasked) != 0;
  document.first_loss = first_loss;
  document.unlabelled = (flags & IndexEntry::kUnlabelled) != 0;
  document.is_pair = (flags & IndexEntry::kPair) != 0 && annotation.second > 0;
  document.annotation = annotation;
  if ((flags & IndexEntry::kLacksBos) != 0) document.bos.reset();
  if ((flags & IndexEntry::kLacksEos) != 0) document.eos.reset();
}

template <typename Id>
void TokenDocuments::copy_ids(IdPlace from, uint64_t count, Id* out) const {
  if (count == 0) return;
  const auto copy = id_bytes() == sizeof(uint16_t) ? widen<uint16_t, Id>
                    : keeps_loss()                 ? widen<uint32_t, Id, ~kNoLossBit>
                                                   : widen<uint32_t, Id>;
  TokenId largest = 0;
  view_ids(from, count, [&](const char* bytes) { largest = copy(bytes, count, out); });
  if (largest < valid_.vocabulary_size) return;
  for (const Id copied : std::span(out, count)) {
    const auto id = static_cast<TokenId>(copied);
    if (id < valid_.vocabulary_size || std::ranges::count(valid_.marks, id) > 0) continue;
    const auto signed_id = static_cast<int32_t>(id);  // As files of int32 and arrays of them show it.
    reject_id(from, "holds the id " + std::to_string(signed_id) + ", which is not in the vocabulary" +
                        (signed_id < 0 ? "" : " of " + std::to_string(valid_.vocabulary_size) + " tokens"));
  }
}

template void TokenDocuments::copy_ids(IdPlace, uint64_t, int64_t*) const;
template void TokenDocuments::copy_ids(IdPlace, uint64_t, TokenId*) const;

void TokenDocuments::copy_loss(IdPlace from, uint64_t count, uint8_t* out) const {
  if (count == 0 || !keeps_loss()) return void(std::fill_n(out, count, 1));
  view_ids(from, count, [count, out](const char* bytes) {
    const auto* __restrict ids = reinterpret_cast<const uint32_t*>(bytes);
    std::transform(ids, ids + count, out, [](uint32_t id) { return id < kNoLossBit; });
  });
}

void TokenDocuments::reject_id(IdPlace place, const std::string& fault) const {
  throw DataError(locate(place.document) + " " + fault + ". Use the tokenizer that made the ids.");
}

}  // namespace tokenloom
