#include "bindings/bindings.hpp"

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
  bind_store(module);
  bind_loader(module);
  bind_inspection(module);
}
