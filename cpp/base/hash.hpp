#pragma once

#include <cstdint>
#include <string_view>

// These values are written to stores and decide the order of rows, so they can never change.
namespace tokenloom {

// A bijection in which every input bit reaches every output bit (the SplitMix64 finaliser).
constexpr uint64_t scramble(uint64_t value) {
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

// Hashes a sequence of integers. Unlike a sum, (seed 1, epoch 0) and (seed 0, epoch 1) differ.
template <typename... Values>
constexpr uint64_t hash_values(Values... values) {
  uint64_t state = 0;
  ((state = scramble(state + 0x9e3779b97f4a7c15) ^ static_cast<uint64_t>(values)), ...);
  return scramble(state + 0x9e3779b97f4a7c15);
}

// Fast and not cryptographic. A change confined to one aligned 8-byte word always changes the result.
uint64_t hash_bytes(std::string_view bytes, uint64_t seed = 0);

}  // namespace tokenloom
