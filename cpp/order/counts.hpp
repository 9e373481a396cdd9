#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

namespace tokenloom {

// What an order met in one source.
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
  uint64_t messages_omitted = 0;
  uint64_t reasoning_omitted = 0;
  uint64_t tool_calls_omitted = 0;
  uint64_t tools_omitted = 0;
  uint64_t filtered = 0;
  uint64_t excluded = 0;
};

// The names in stats(). States hold the values in this order, so a new count goes last.
inline constexpr std::array<std::pair<std::string_view, uint64_t ReadCounts::*>, 20> kReadCounts = {{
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
    {"messages_omitted", &ReadCounts::messages_omitted},
    {"reasoning_omitted", &ReadCounts::reasoning_omitted},
    {"tool_calls_omitted", &ReadCounts::tool_calls_omitted},
    {"tools_omitted", &ReadCounts::tools_omitted},
    {"filtered", &ReadCounts::filtered},
    {"excluded", &ReadCounts::excluded},
}};

// What one source has put into rows.
struct EmitCounts {
  uint64_t documents = 0;
  uint64_t tokens = 0;
  uint64_t overlap = 0;
  uint64_t padding = 0;  // A row's padding goes to the source of its last piece.
  // Of the first two, those from before the recipe last changed. Shares count from there.
  uint64_t earlier_documents = 0;
  uint64_t earlier_tokens = 0;
};

inline constexpr std::array<std::pair<std::string_view, uint64_t EmitCounts::*>, 6> kEmitCounts = {{
    {"documents", &EmitCounts::documents},
    {"tokens", &EmitCounts::tokens},
    {"tokens_overlapped", &EmitCounts::overlap},
    {"padding", &EmitCounts::padding},
    {"earlier_documents", &EmitCounts::earlier_documents},
    {"earlier_tokens", &EmitCounts::earlier_tokens},
}};

struct SourceCounts {
  // In the indexed order: the source's rows on all ranks, and of those the ones before the recipe last
  // changed.
  struct Rows {
    uint64_t all = 0;
    uint64_t earlier = 0;
  };

  ReadCounts read = {};
  EmitCounts emitted = {};
  uint64_t passes = 0;  // That have ended.
  std::optional<Rows> whole_run = std::nullopt;
  uint64_t repeated_tokens = 0;  // In the indexed order: that a new seq_len or layout gives again.

  SourceCounts& operator+=(const SourceCounts& other) {
    for (const auto& [name, count] : kReadCounts) read.*count += other.read.*count;
    for (const auto& [name, count] : kEmitCounts) emitted.*count += other.emitted.*count;
    repeated_tokens += other.repeated_tokens;
    return *this;
  }
};

}  // namespace tokenloom
