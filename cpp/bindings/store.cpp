#include "bindings/bindings.hpp"

namespace tokenloom::bindings {

void bind_store(nb::module_& /*module*/) {}

}  // namespace tokenloom::bindings
