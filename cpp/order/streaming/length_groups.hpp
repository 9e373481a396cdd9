#pragma once

#include <memory>

#include "order/row_source.hpp"

namespace tokenloom {

// As setup.layout.open(), with the lane's rows arranged for group_by_length.
std::unique_ptr<Packer> open_length_groups(const OrderSetup& setup, uint64_t lane, DocumentQueue& documents,
                                           const PackerPosition& from);

}  // namespace tokenloom
