#include "order/document.hpp"

#include <algorithm>

namespace tokenloom {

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
    std::copy_n(static_cast<const uint16_t*>(ids) + from, stored, out);
  } else {
    std::copy_n(static_cast<const uint32_t*>(ids) + from, stored, out);
  }
  if (stored < count) out[stored] = *eos;
}

}  // namespace tokenloom
