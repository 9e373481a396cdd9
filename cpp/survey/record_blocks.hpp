#pragma once

#include <functional>
#include <span>

#include "survey/job.hpp"
#include "tokenloom/source.hpp"

namespace tokenloom {

using BlockVisitor = std::function<void(size_t input, size_t split, std::span<const RawRecord> records)>;

// Shows every record of the inputs, in no order and on all the job's threads, and adds their stored bytes to
// its progress. Threads take turns at a reader, so one large file keeps them all busy too. An input may be
// null.
void visit_records(std::span<const RecordInput* const> inputs, JobControl& control,
                   const BlockVisitor& visit);

// Shows each row of `encoded`, with the line of its record. Throws DataError at a bad one, unless it `skips`.
void visit_outcomes(const Source& source, size_t split, std::span<const RawRecord> records,
                    const EncodedRecords& encoded, bool skips,
                    const std::function<void(size_t row, uint64_t line)>& visit);

uint64_t stored_bytes(const RecordInput& input);

}  // namespace tokenloom
