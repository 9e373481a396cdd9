#pragma once

#include <memory>

#include "tokenloom/record.hpp"

namespace tokenloom {

// The records of `text`, each with the same row of `others` beside it. Both read the same tables. Reading the
// text alone keeps it on its fast path, and its records, and so their order, as they are without the others.
std::shared_ptr<const RecordInput> join_columns(std::shared_ptr<const RecordInput> text,
                                                std::shared_ptr<const RecordInput> others);

}  // namespace tokenloom
