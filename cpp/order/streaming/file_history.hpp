#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "tokenloom/json.hpp"
#include "tokenloom/record.hpp"

namespace tokenloom {

// How a text source's files have changed during a run.
//
// The order goes on over the splits that the run began with, so no lane's place moves and no two lanes need
// to agree on a moment for the change. They are part 0. Change c, from 1, adds part c, which is dealt and
// shuffled on its own. Splits keep their numbers for good, and those of a part follow those of the one
// before:
//
//   files         a b c        a c d (b removed, d added)       a c' d (c edited)
//   part 0        0 1 2        0 - 1                            0 - 1
//   part 1                     2                                2
//   alterations                split 1 in change 1              and split 2 in change 2
struct FileHistory {
  // What happened to a split whose file was removed or edited.
  struct Alteration {
    uint64_t change = 0;
    uint64_t dealt_bytes = 0;  // Its size when it joined, by which lanes go on sharing its part.
    uint64_t old_end = 0;      // The offset past which its records are new, if the edit made it longer.
    uint64_t turn = 0;         // Without a shuffle, lane v's countdown after it is v + turn.
  };

  std::vector<std::optional<uint64_t>> in_input;  // Each split's number among today's, unless it is gone.
  std::vector<uint64_t> part_ends;
  std::map<uint64_t, std::vector<Alteration>> alterations;  // By split, and earliest first.
  uint64_t restart = 0;  // The last change that could not be traced. It emptied all the parts before its own.

  uint64_t changes() const { return part_ends.size() - 1; }
};

// `input`, for a streaming order that began on other files. Throws StateError if `history` does not fit it.
std::shared_ptr<const RecordInput> with_history(std::shared_ptr<const RecordInput> input,
                                                const Json& history);
// Null unless `input` is from with_history().
const FileHistory* history_of(const RecordInput& input);

}  // namespace tokenloom
