#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

namespace tokenloom {

// What the mixer met in one source.
struct ReadCounts {
  uint64_t records = 0;
  uint64_t empty = 0;
  uint64_t skipped = 0;
  uint64_t held_out = 0;
  uint64_t special_text = 0;
  uint64_t lone_surrogates = 0;
  uint64_t bytes = 0;
  uint64_t tokens = 0;
  uint64_t repeated = 0;
  uint64_t cut_documents = 0;
  uint64_t cut_tokens = 0;
  uint64_t cut_chars = 0;
  uint64_t dropped_documents = 0;
  uint64_t dropped_tokens = 0;
};

// The names in stats(). States hold the values in this order, so a new count goes last.
inline constexpr std::array<std::pair<std::string_view, uint64_t ReadCounts::*>, 14> kReadCounts = {{
    {"records_read", &ReadCounts::records},
    {"empty", &ReadCounts::empty},
    {"skipped", &ReadCounts::skipped},
    {"held_out", &ReadCounts::held_out},
    {"special_text", &ReadCounts::special_text},
    {"lone_surrogates", &ReadCounts::lone_surrogates},
    {"bytes_read", &ReadCounts::bytes},
    {"tokens_read", &ReadCounts::tokens},
    {"documents_repeated", &ReadCounts::repeated},
    {"documents_cut", &ReadCounts::cut_documents},
    {"tokens_cut", &ReadCounts::cut_tokens},
    {"chars_cut", &ReadCounts::cut_chars},
    {"documents_dropped", &ReadCounts::dropped_documents},
    {"tokens_dropped", &ReadCounts::dropped_tokens},
}};

}  // namespace tokenloom
