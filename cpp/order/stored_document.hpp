#pragma once

#include "tokenloom/source.hpp"

namespace tokenloom {

// Fills `document` from a tokenized source, unless it is held out. An empty one is filled too.
RecordOutcome::Status look_up(const Source& source, uint64_t index, Document& document);

// Takes out a leading BOS and a trailing EOS where the document gets its own, as is done for text. It reads
// ids.
void remove_spelled_marks(Document& document);

}  // namespace tokenloom
