#include "tokenloom/document.hpp"

#include <algorithm>
#include <array>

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

// Calls visit(position, mask) for runs of the ids among positions [from, end), until it returns true.
// Precondition: the document is masked.
template <typename Visit>
bool visit_mask(const Document& document, uint64_t from, uint64_t end, const Visit& visit) {
  const uint64_t bos = document.bos.has_value();
  from = std::max(from, bos);
  end = std::min(end, bos + document.id_count);
  std::array<uint8_t, 1024> stored;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  for (; from < end; from += stored.size()) {
    const size_t count = std::min<uint64_t>(end - from, stored.size());
    if (!document.loss)
      document.store->copy_loss(document.stored_ids.after(from - bos), count, stored.data());
    const uint8_t* mask = document.loss ? document.loss + (from - bos) : stored.data();
    if (visit(from, std::span(mask, count))) return true;
  }
  return false;
}

}  // namespace

bool Document::has_loss(uint64_t position) const {
  int64_t is_learned = 1;
  fill_unlearned(position, 1, &is_learned, 0);
  return is_learned != 0;
}

bool Document::has_any_loss(uint64_t from, uint64_t end) const {
  if (from >= end) return false;
  if (!is_masked() || (eos && end == full_length())) return true;
  if (const uint64_t first = first_loss + bos.has_value(); has_stored_loss && first >= from)
    return first < end;
  return visit_mask(*this, from, end, [](uint64_t /*position*/, std::span<const uint8_t> mask) {
    return std::ranges::any_of(mask, [](uint8_t is_learned) { return is_learned != 0; });
  });
}

void Document::fill_unlearned(uint64_t from, uint64_t count, int64_t* out, int64_t value) const {
  if (count == 0 || !is_masked()) return;
  if (from == 0 && (bos || id_count == 0)) out[0] = value;
  visit_mask(*this, from, from + count, [=](uint64_t position, std::span<const uint8_t> mask) {
    int64_t* into = out + (position - from);
    for (size_t i = 0; i < mask.size(); ++i) into[i] = mask[i] != 0 ? into[i] : value;
    return false;
  });
}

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

uint64_t Document::identity() const { return store ? store->text_hash(stored_ids.document) : text_hash; }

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
