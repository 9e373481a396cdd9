#include "bindings/bindings.hpp"

namespace tokenloom::bindings {
void bind_selection(nb::module_& module);  // In selection.cpp.
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares the parameter.
NB_MODULE(_core, module) {
  using namespace tokenloom::bindings;
  // A forked child leaks what it inherits on purpose.
  nb::set_leak_warnings(false);
  bind_errors(module);
  bind_simd(module);
  bind_sources(module);
  bind_tokenizer(module);
  bind_templates(module);
  bind_selection(module);
  bind_store(module);
  bind_loader(module);
  bind_inspection(module);
}
