#include "tokenloom/document.hpp"

#include <algorithm>

#include "simd/dispatch.hpp"
#include "store/token_documents.hpp"

namespace tokenloom {
namespace {

template <typename Id>
void copy_ids(const Document& document, uint64_t from, uint64_t count, Id* out) {
  if (count == 0) return;
  if (document.ids == nullptr) return document.store->copy_ids(document.stored_ids.after(from), count, out);
  simd::dispatch([ids = document.ids + from, count, out](auto /*cpu*/) TOKENLOOM_INLINE {
    for (uint64_t i = 0; i < count; ++i) out[i] = ids[i];
  });
}

}  // namespace

void Document::copy_tokens(uint64_t from, uint64_t count, int64_t* out) const {
  if (count == 0) return;
  if (bos && from == 0) {
    *out++ = *bos;
    --count;
  } else if (bos) {
    --from;
  }
  const uint64_t bare = std::min(count, id_count - from);
  copy_ids(*this, from, bare, out);
  if (bare < count) out[bare] = *eos;
}

void Document::prefetch_tokens(uint64_t from, uint64_t count) const {
  if (from >= id_count) return;
  count = std::min(count, id_count - from);
  if (ids == nullptr) return store->prefetch_ids(stored_ids.after(from), count);
  constexpr uint64_t kIdsPerCacheLine = 64 / sizeof(TokenId);
  for (uint64_t at = from; at < from + count; at += kIdsPerCacheLine) {
    __builtin_prefetch(ids + at);
    __asm__ volatile("");  // GCC removes a loop that only prefetches.
  }
}

TokenId Document::id(uint64_t index) const {
  if (ids != nullptr) return ids[index];
  TokenId stored = 0;
  store->copy_ids(stored_ids.after(index), 1, &stored);
  return stored;
}

std::vector<TokenId> Document::bare_ids() const {
  std::vector<TokenId> copy(id_count);
  copy_ids(*this, 0, id_count, copy.data());
  return copy;
}

void detach_marks(Document& document, std::optional<TokenId> bos, std::optional<TokenId> eos) {
  const auto holds = [&document](std::optional<TokenId> mark, uint64_t index) {
    return mark && document.id_count >= 2 && document.id(index) == *mark;
  };
  if (!document.eos && holds(eos, document.id_count - 1)) {
    document.eos = eos;
    --document.id_count;
  }
  if (!document.bos && holds(bos, 0)) {
    document.bos = bos;
    if (document.ids != nullptr) ++document.ids;
    document.stored_ids = document.stored_ids.after(1);
    --document.id_count;
  }
}

}  // namespace tokenloom
