#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "simd/dispatch.hpp"

// Arithmetic on a long string of bits, one for each byte of a text, `Lanes` masks at a time. In the examples
// the text runs from left to right.
namespace tokenloom::simd {

template <size_t Lanes>
struct MaskVector {
  using Type [[gnu::vector_size(Lanes * 8)]] = uint64_t;
};

template <size_t Lanes>
struct Bits {
  using Vector = typename MaskVector<Lanes>::Type;
  Vector lanes{};

  TOKENLOOM_INLINE static Bits read(const uint64_t* masks) {
    Bits bits;
    std::memcpy(&bits.lanes, masks, sizeof(Vector));
    return bits;
  }
  TOKENLOOM_INLINE void write(uint64_t* masks) const { std::memcpy(masks, &lanes, sizeof(Vector)); }

  TOKENLOOM_INLINE bool any() const {
    uint64_t all = 0;
    for (size_t lane = 0; lane < Lanes; ++lane) all |= lanes[lane];
    return all != 0;
  }

  TOKENLOOM_INLINE Bits operator~() const { return {~lanes}; }
  TOKENLOOM_INLINE Bits operator&(const Bits& other) const { return {lanes & other.lanes}; }
  TOKENLOOM_INLINE Bits operator|(const Bits& other) const { return {lanes | other.lanes}; }

  // Each byte gets the bit of the byte `distance` after it. `later` was read one mask further on.
  TOKENLOOM_INLINE Bits ahead(const Bits& later, int distance) const {
    return {lanes >> distance | later.lanes << (64 - distance)};
  }
};

// Gives each byte the bit of the byte `distance` before it. One object follows one stream.
template <size_t Lanes>
class Behind {
 public:
  TOKENLOOM_INLINE Bits<Lanes> operator()(const Bits<Lanes>& bits, int distance = 1) {
    return {bits.lanes << distance | earlier_masks(bits).lanes >> (64 - distance)};
  }

  // Each lane gets the mask before its own.
  TOKENLOOM_INLINE Bits<Lanes> earlier_masks(const Bits<Lanes>& bits) {
    const Bits<Lanes> earlier = rotate_in(bits, std::make_index_sequence<Lanes>{});
    last_ = bits;
    return earlier;
  }

 private:
  template <size_t... Lane>
  TOKENLOOM_INLINE Bits<Lanes> rotate_in(const Bits<Lanes>& bits,
                                         std::index_sequence<Lane...> /*lanes*/) const {
    return {__builtin_shufflevector(last_.lanes, bits.lanes, (Lane + Lanes - 1)...)};
  }

  Bits<Lanes> last_;
};

// Extends each seed to the end of the run that it is in. Adding a seed sends a carry along its run:
//
//   runs    0111100111
//   seeds   0010000000
//   sum     0100010111
//   result  0011100000
template <size_t Lanes>
class Fill {
 public:
  TOKENLOOM_INLINE Bits<Lanes> operator()(const Bits<Lanes>& seeds, const Bits<Lanes>& runs) {
    const auto partial = runs.lanes + seeds.lanes;
    const Bits<Lanes> carried = {(seeds.lanes | (runs.lanes & ~partial)) >> 63};
    Bits<Lanes> sum;
    if constexpr (Lanes == 1) {
      sum.lanes = partial + carry_.lanes;
      carry_.lanes = carried.lanes | (partial & ~sum.lanes) >> 63;
    } else {
      sum.lanes = partial + behind_.earlier_masks(carried).lanes;
      lost_.lanes |= (partial & ~sum.lanes) >> 63;
    }
    return (runs & ~sum) | seeds;
  }

  // With several lanes, a carry cannot cross a whole mask. Then the results are wrong: use one lane.
  TOKENLOOM_INLINE bool lost_carry() const { return lost_.any(); }

 private:
  Behind<Lanes> behind_;
  Bits<Lanes> carry_;
  Bits<Lanes> lost_;
};

}  // namespace tokenloom::simd
