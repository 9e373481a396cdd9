#pragma once

#include <nanobind/nanobind.h>

#include <memory>

namespace tokenloom::bindings {

namespace nb = nanobind;

// For every call that can wait or take long.
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

// Python's handle on a shared engine object. The engine copies `shared` and never holds the Python object,
// whose release would need the GIL.
template <typename T>
struct Handle {
  std::shared_ptr<const T> shared;
};

void bind_errors(nb::module_& module);
void bind_simd(nb::module_& module);
void bind_sources(nb::module_& module);
void bind_tokenizer(nb::module_& module);
void bind_templates(nb::module_& module);
void bind_store(nb::module_& module);
void bind_rows(nb::module_& module);
void bind_objectives(nb::module_& module);
void bind_loader(nb::module_& module);

}  // namespace tokenloom::bindings
