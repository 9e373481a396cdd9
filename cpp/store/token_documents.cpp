#include "store/token_documents.hpp"

#include <algorithm>

#include "simd/dispatch.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

// Returns the largest id.
template <typename Stored, typename Id>
TokenId widen(const char* bytes, uint64_t count, Id* out) {
  Stored result = 0;
  simd::dispatch([=, &result](auto /*cpu*/) TOKENLOOM_INLINE {
    const auto* __restrict ids = reinterpret_cast<const Stored*>(bytes);
    Id* __restrict into = out;
    const uint64_t size = count;
    Stored largest = 0;
    for (uint64_t i = 0; i < size; ++i) {
      into[i] = ids[i];
      largest = ids[i] > largest ? ids[i] : largest;
    }
    result = largest;
  });
  return result;
}

}  // namespace

template <typename Id>
void TokenDocuments::copy_ids(IdPlace from, uint64_t count, Id* out) const {
  if (count == 0) return;
  const auto copy = id_bytes() == sizeof(uint16_t) ? widen<uint16_t, Id> : widen<uint32_t, Id>;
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

void TokenDocuments::reject_id(IdPlace place, const std::string& fault) const {
  throw DataError(locate(place.document) + " " + fault + ". Use the tokenizer that made the ids.");
}

}  // namespace tokenloom
