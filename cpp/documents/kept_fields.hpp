#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tokenloom/encoder.hpp"

namespace tokenloom {

// As `encoder`, with EncodedRecords::kept. A field that a record lacks is null.
std::shared_ptr<const RecordEncoder> keep_fields(std::shared_ptr<const RecordEncoder> encoder,
                                                 const std::vector<std::string>& names);

}  // namespace tokenloom
