#include "bindings/bindings.hpp"

namespace tokenloom::bindings {

void bind_tokenizer(nb::module_& /*module*/) {}

}  // namespace tokenloom::bindings
