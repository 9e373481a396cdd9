#pragma once

#include <cstdint>
#include <string_view>

#include "formats/parquet/bytes.hpp"

namespace tokenloom::parquet {

// Small numbers, in runs that either repeat one or pack them at `width` bits each: null marks and
// dictionary indices.
class RunDecoder {
 public:
  RunDecoder() = default;
  RunDecoder(std::string_view bytes, uint64_t width) : bytes_(bytes), width_(width) { require(width <= 32); }

  uint64_t next() {
    if (left_ == 0) start_run();
    --left_;
    if (!is_packed_) return bits_;
    for (; bit_count_ < width_; bit_count_ += 8) bits_ |= take_little_endian(bytes_, 1) << bit_count_;
    const uint64_t value = bits_ & ((uint64_t{1} << width_) - 1);
    bits_ >>= width_;
    bit_count_ -= width_;
    return value;
  }

 private:
  void start_run() {
    const uint64_t head = take_varint(bytes_);
    require(head >= 2 && head <= UINT32_MAX);
    is_packed_ = head % 2 == 1;
    // Some writers cut the last group of eight short.
    require(!is_packed_ || (head / 2 - 1) * width_ <= bytes_.size());
    left_ = head / 2 * (is_packed_ ? 8 : 1);
    bits_ = is_packed_ ? 0 : take_little_endian(bytes_, (width_ + 7) / 8);
  }

  std::string_view bytes_;
  uint64_t width_ = 0;
  uint64_t left_ = 0;
  bool is_packed_ = false;
  uint64_t bits_ = 0;
  uint64_t bit_count_ = 0;
};

}  // namespace tokenloom::parquet
