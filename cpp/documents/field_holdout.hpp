#pragma once

#include <memory>
#include <string>

#include "tokenloom/encoder.hpp"
#include "tokenloom/holdout.hpp"

namespace tokenloom {

// Gives `encoder` only the records whose `field` puts them in the holdout's part. One that lacks it is bad.
std::shared_ptr<const RecordEncoder> hold_out_by_field(std::shared_ptr<const RecordEncoder> encoder,
                                                       std::string field, const Holdout& holdout);

}  // namespace tokenloom
