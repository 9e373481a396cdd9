#pragma once

#include <memory>

#include "order/row_source.hpp"

namespace tokenloom {

// The indexed order: row k follows from the recipe, the data and k alone, so its row source may be asked for
// any row at any time. `from` is null at the start. With `fetch_ahead` it expects this rank's rows in turn,
// and fetches those of remote sources early.
std::unique_ptr<RowSource> open_indexed_order(const OrderSetup& setup, const OrderPosition* from,
                                              bool fetch_ahead);

}  // namespace tokenloom
