#include "bindings/bindings.hpp"

namespace tokenloom::bindings {

void bind_loader(nb::module_& /*module*/) {}

}  // namespace tokenloom::bindings
