#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings/bindings.hpp"
#include "simd/backend.hpp"

namespace tokenloom::bindings {

void bind_simd(nb::module_& module) {
  module.def("simd_backend", [] { return simd::name(simd::backend()); });
  module.def("simd_backends", [] {
    std::vector<std::string_view> names;
    for (const simd::Backend backend : simd::available_backends()) names.push_back(simd::name(backend));
    return names;
  });
  module.def("use_simd_backend", &simd::use_backend, nb::arg("name"));
}

}  // namespace tokenloom::bindings
