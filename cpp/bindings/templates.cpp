#include "bindings/bindings.hpp"

namespace tokenloom::bindings {

void bind_templates(nb::module_& /*module*/) {}

}  // namespace tokenloom::bindings
