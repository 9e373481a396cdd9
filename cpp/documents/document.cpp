#include "tokenloom/document.hpp"

#include <algorithm>

#include "simd/dispatch.hpp"

namespace tokenloom {
namespace {

template <typename Id>
void widen(const Id* ids, uint64_t count, int64_t* out) {
  simd::dispatch([=](auto /*cpu*/) TOKENLOOM_INLINE {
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
  const uint64_t stored = std::min(count, id_count - from);
  if (id_bytes == sizeof(uint16_t)) {
    widen(static_cast<const uint16_t*>(ids) + from, stored, out);
  } else {
    widen(static_cast<const uint32_t*>(ids) + from, stored, out);
  }
  if (stored < count) out[stored] = *eos;
}

void detach_marks(Document& document, std::optional<TokenId> bos, std::optional<TokenId> eos) {
  const auto holds = [&document](std::optional<TokenId> mark, uint64_t index) {
    if (!mark || document.id_count < 2) return false;
    return *mark == (document.id_bytes == sizeof(uint16_t)
                         ? static_cast<const uint16_t*>(document.ids)[index]
                         : static_cast<const uint32_t*>(document.ids)[index]);
  };
  if (!document.eos && holds(eos, document.id_count - 1)) {
    document.eos = eos;
    --document.id_count;
  }
  if (!document.bos && holds(bos, 0)) {
    document.bos = bos;
    document.ids = static_cast<const char*>(document.ids) + document.id_bytes;
    --document.id_count;
  }
}

}  // namespace tokenloom
