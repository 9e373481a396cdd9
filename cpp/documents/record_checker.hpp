#pragma once

#include <memory>

#include "formats/field_reader.hpp"
#include "tokenloom/encoder.hpp"
#include "tokenloom/holdout.hpp"

namespace tokenloom {

// Validates records and tokenizes nothing. With a `field`, that must be a string, and `holdout` applies to
// it.
std::shared_ptr<const RecordEncoder> record_checker(const FieldNames& field, const Holdout& holdout,
                                                    bool hash_texts = false);

}  // namespace tokenloom
