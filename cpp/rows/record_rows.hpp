#pragma once

#include <memory>

#include "rows/row_format.hpp"

namespace tokenloom {

// One untokenized record a row, collated into Batch::records. The sources must keep their records.
std::shared_ptr<const RowFormat> record_rows();

}  // namespace tokenloom
