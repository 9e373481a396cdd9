#pragma once

#include <cstring>
#include <span>
#include <string>

#include "tokenloom/buffer.hpp"
#include "tokenloom/error.hpp"
#include "tokenloom/token_id.hpp"

namespace tokenloom {

// Appends `ids` at `id_bytes` (2 or 4) each. Throws DataError for an id that does not fit.
// Precondition: out.size() is a multiple of id_bytes.
template <typename Id>
void pack_ids(std::span<const Id> ids, size_t id_bytes, Buffer<char>& out) {
  if (ids.empty()) return;
  char* into = out.spare(ids.size() * id_bytes);
  if (id_bytes == sizeof(Id)) {
    std::memcpy(into, ids.data(), ids.size_bytes());
  } else if (id_bytes == 4) {
    std::ranges::copy(ids, reinterpret_cast<uint32_t*>(into));
  } else {
    auto* narrow = reinterpret_cast<uint16_t*>(into);
    TokenId all_bits = 0;
    for (size_t i = 0; i < ids.size(); ++i) {
      narrow[i] = static_cast<uint16_t>(ids[i]);
      all_bits |= ids[i];
    }
    if (all_bits > UINT16_MAX) {
      throw DataError("token id " + std::to_string(std::ranges::max(ids)) + " does not fit in uint16");
    }
  }
  out.resize(out.size() + ids.size() * id_bytes);
}

// Ids as a file holds them.
struct PackedIds {
  const void* data = nullptr;
  size_t size = 0;
  size_t id_bytes = 0;
};

inline void pack_ids(PackedIds ids, size_t id_bytes, Buffer<char>& out) {
  if (ids.id_bytes == 2) {
    pack_ids(std::span(static_cast<const uint16_t*>(ids.data), ids.size), id_bytes, out);
  } else {
    pack_ids(std::span(static_cast<const uint32_t*>(ids.data), ids.size), id_bytes, out);
  }
}

}  // namespace tokenloom
