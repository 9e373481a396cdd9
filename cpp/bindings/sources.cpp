#include "bindings/bindings.hpp"

namespace tokenloom::bindings {

void bind_sources(nb::module_& /*module*/) {}

}  // namespace tokenloom::bindings
