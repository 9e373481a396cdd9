#pragma once

#include <cstdint>
#include <memory>
#include <optional>

namespace tokenloom {

class DocumentTransform;
class Phases;

// How much text is shuffled at a time. A window closes at whichever limit it reaches first.
struct WindowLimits {
  uint64_t documents = 0;
  uint64_t bytes = 0;
};

// When an epoch ends.
enum class Stop : uint8_t {
  kEachOnce,        // A source that has ended waits for the others.
  kFirstExhausted,  // With these two, a source that has ended starts again at once.
  kAllExhausted,
};

// How sources become one stream of documents.
struct MixOptions {
  bool indexed = false;  // The indexed order instead of the streaming one. Every source must be tokenized.
  uint64_t version = 2;  // Of the streaming order. Version 1 shares shuffled text among lanes unevenly.
  uint64_t seed = 0;
  bool shuffle = true;
  WindowLimits window = {10'000, 128 << 20};  // Shared among the sources by weight.
  bool in_turn = false;                       // Sources follow one another, whatever their weights.
  bool by_size = false;       // For the indexed order: the weights are the sources' own numbers of rows.
  bool by_documents = false;  // Weights are shares of documents, not of tokens.
  uint64_t run_length = 1;    // Documents taken in a row from a source once it is chosen.
  std::optional<uint64_t> epochs = 1;  // Nothing for an endless run.
  Stop stop = Stop::kEachOnce;
  bool skip_bad_records = false;
  uint64_t lanes = 1;
  std::shared_ptr<const DocumentTransform> transform;
  std::shared_ptr<const Phases> phases;  // Null unless the mix changes along the run, which has no `epochs`.
};

}  // namespace tokenloom
