#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace tokenloom {

// Numbers anew those of a store's documents that are kept. It takes two bits for each document.
class KeptDocuments {
 public:
  // A bit for each document, from the lowest, which is set if it is kept.
  explicit KeptDocuments(std::vector<uint64_t> words) : words_(std::move(words)) {
    before_.reserve(words_.size());
    uint64_t count = 0;
    for (const uint64_t word : words_) before_.push_back(std::exchange(count, count + std::popcount(word)));
  }

  // The store's number for the document that has `number` kept ones before it. Precondition: there is one.
  uint64_t operator[](uint64_t number) const {
    const auto index = static_cast<size_t>(std::ranges::upper_bound(before_, number) - before_.begin() - 1);
    uint64_t word = words_[index];
    for (uint64_t passed = before_[index]; passed < number; ++passed) word &= word - 1;
    return 64 * index + std::countr_zero(word);
  }

 private:
  std::vector<uint64_t> words_;
  std::vector<uint64_t> before_;  // For each word: the bits that are set in those before it.
};

}  // namespace tokenloom
