#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/interruptible.hpp"
#include "tokenloom/id_list.hpp"

namespace tokenloom::bindings {

void bind_selection(nb::module_& module) {
  using Ids = Handle<IdList>;
  nb::class_<Ids>(module, "IdList")
      .def("__init__",
           [](Ids* self) { new (self) Ids{std::make_shared<const IdList>(std::vector<uint64_t>())}; })
      .def_static("read",
                  [](const Handle<RecordInput>& lines) {
                    const InterruptibleWithoutGil release;
                    return Ids{std::make_shared<const IdList>(IdList::read(*lines.shared))};
                  })
      .def("__len__", [](const Ids& self) { return self.shared->sorted().size(); })
      .def("__contains__", [](const Ids& self, uint64_t id) { return self.shared->contains(id); });
}

}  // namespace tokenloom::bindings
