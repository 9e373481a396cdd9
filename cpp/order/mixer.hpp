#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "order/counts.hpp"
#include "order/fit.hpp"
#include "order/schedule.hpp"
#include "order/source_stream.hpp"

namespace tokenloom {

// When an epoch ends.
enum class Stop : uint8_t {
  kEachOnce,        // A source that has ended waits for the others.
  kFirstExhausted,  // With these two, a source that has ended starts again at once.
  kAllExhausted,
};

struct MixOptions {
  uint64_t seed = 0;
  bool shuffle = true;
  WindowLimits window = {10'000, 128 << 20};  // Shared among the sources by weight.
  bool in_turn = false;                       // Sources follow one another, whatever their weights.
  bool by_documents = false;
  uint64_t run_length = 1;
  std::optional<uint64_t> epochs = 1;
  Stop stop = Stop::kEachOnce;
  bool skip_bad_records = false;
  uint64_t lanes = 1;
  std::shared_ptr<const DocumentTransform> transform;
};

struct SourceProgress {
  Cursor cursor;
  uint64_t epochs = 0;     // Passes finished, counted from the epoch in which the source joined.
  uint64_t units = 0;      // Given since the shares began to count.
  uint64_t documents = 0;  // Given to the layout.
  uint64_t barren = 0;     // Passes that have ended since the last of those.
  ReadCounts counts;
};

// The documents still to be taken from the source that was last chosen.
struct Run {
  uint64_t source = 0;
  uint64_t left = 0;
};

struct MixState {
  std::vector<SourceProgress> sources;
  Run run;
};

// Something that the user should hear of once.
struct Notice {
  enum class Kind : uint8_t { kSkipped, kSpecialText, kFirstRepeat, kFirstDrop, kNoDocuments };

  Kind kind;
  std::string message;
};

// One lane's documents, in their final order. Errors and counts take effect here, so that running ahead
// never shows. It keeps two states: the front, and the anchor, which trails at the first document that the
// layout has not released. A mixer made from the anchor gives the documents from there on again.
class Mixer {
 public:
  // `sources`, `options` and `workers` must outlive it. `round` counts restarts of a shuffled run.
  // `ahead_share` is this lane's part of the workers.
  Mixer(std::span<const Source> sources, const MixOptions& options, const Fit& fit, uint64_t lane,
        uint64_t round, MixState from, Workers& workers, double ahead_share);

  // Throws StateError if the data has changed under the state that this mixer was made from.
  void verify();

  // Nothing once the last epoch has ended.
  std::optional<Document> next();
  // The oldest `count` unreleased documents will not be needed again.
  void release(size_t count);

  const MixState& front() const { return front_; }
  const MixState& anchor() const { return anchor_; }
  uint64_t key() const { return key_; }  // For the layout's random choices.
  bool shuffles() const { return options_.shuffle; }
  std::vector<Notice> take_notices() { return std::exchange(notices_, {}); }

 private:
  struct Head {
    SourceItem item;
    Schedule::Time due = 0;
  };
  struct Change {
    uint32_t source;
    SourceProgress progress;
    std::optional<Run> run;  // Set if the change gave a document.
  };

  bool finished() const;
  bool waits(uint32_t source) const {
    return options_.stop == Stop::kEachOnce && front_.sources[source].epochs > epoch_;
  }
  std::optional<uint32_t> choose();
  bool find_head(uint32_t source);
  bool admit(uint32_t source, SourceItem& item);
  void count_record(uint32_t source, const SourceItem& item);
  void end_pass(uint32_t source);
  void check_fertile(uint32_t source);
  void record_change(uint32_t source, std::optional<Run> run = std::nullopt);

  const std::span<const Source> sources_;
  const MixOptions& options_;
  const Fit fit_;
  const Schedule schedule_;
  const uint64_t key_;
  Workers& workers_;

  std::vector<std::unique_ptr<SourceStream>> streams_;
  std::vector<std::optional<Head>> heads_;  // Each source's next document: found, but not yet counted.
  MixState front_;
  MixState anchor_;
  uint64_t epoch_ = 0;          // The least of the sources' `epochs`.
  std::deque<Change> changes_;  // From the anchor to the front.
  std::vector<Notice> notices_;
};

}  // namespace tokenloom
