#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings/interruptible.hpp"
#include "documents/record_selector.hpp"
#include "formats/joined_columns.hpp"
#include "prepare/sieve.hpp"

namespace tokenloom::bindings {
namespace {

using namespace nb::literals;
using Ids = Handle<IdList>;
using Input = Handle<RecordInput>;

void bind_ids(nb::module_& module) {
  nb::class_<Ids>(module, "IdList")
      .def("__init__",
           [](Ids* self) { new (self) Ids{std::make_shared<const IdList>(std::vector<uint64_t>())}; })
      .def_static("read",
                  [](const Input& lines) {
                    const InterruptibleWithoutGil release;
                    return Ids{std::make_shared<const IdList>(IdList::read(*lines.shared))};
                  })
      .def("__len__", [](const Ids& self) { return self.shared->sorted().size(); })
      .def("__contains__", [](const Ids& self, uint64_t id) { return self.shared->contains(id); })
      .def_prop_ro("digest", [](const Ids& self) {
        uint64_t digest = 0;
        for (const uint64_t id : self.shared->sorted()) digest = hash_values(digest, id);
        return digest;
      });
}

void bind_selector(nb::module_& module) {
  nb::class_<Condition>(module, "Condition")
      .def("__init__",
           [](Condition* self, std::string_view text) { new (self) Condition(Condition::parse(text)); })
      .def_prop_ro("fields", &Condition::fields);
  nb::class_<SelectorOptions>(module, "SelectorOptions")
      .def(nb::init<>())
      .def_rw("where", &SelectorOptions::where, nb::for_setter(nb::arg("value").none()))
      .def_rw("format", &SelectorOptions::format)
      .def_rw("text_field", &SelectorOptions::text_field)
      .def_rw("gives_text", &SelectorOptions::gives_text)
      .def_rw("reads_cells", &SelectorOptions::reads_cells)
      .def_rw("rewrites_records", &SelectorOptions::rewrites_records)
      .def_rw("fields_beside", &SelectorOptions::fields_beside);
  module.def("select_records", [](const Handle<RecordEncoder>& encoder, const SelectorOptions& options) {
    return Handle<RecordEncoder>{select_records(encoder.shared, options)};
  });
  module.def("join_columns", [](const Input& text, const Input& others) {
    return Input{join_columns(text.shared, others.shared)};
  });
}

void bind_sieve(nb::module_& module) {
  nb::class_<Sieve::Counts>(module, "SieveCounts")
      .def_ro("documents", &Sieve::Counts::documents)
      .def_ro("tokens", &Sieve::Counts::tokens)
      .def_ro("excluded", &Sieve::Counts::excluded)
      .def_ro("duplicates", &Sieve::Counts::duplicates)
      .def_ro("empty", &Sieve::Counts::empty);
  nb::class_<Sieve>(module, "Sieve")
      .def(
          "__init__",
          [](Sieve* self, const Handle<BatchReader>& reader, const std::optional<Ids>& excluded, bool dedup) {
            const ReleasedGil release;
            new (self) Sieve(reader.shared, excluded ? excluded->shared : nullptr, dedup);
          },
          "reader"_a, "excluded"_a.none(), "dedup"_a)
      .def("sift",
           [](Sieve& self, uint64_t count) {
             const InterruptibleWithoutGil release;
             return self.sift(count);
           })
      .def_prop_ro("kept", [](const Sieve& self) {
        return nb::bytes(self.kept().data(), self.kept().size() * sizeof(uint64_t));
      });
}

}  // namespace

void bind_selection(nb::module_& module) {
  bind_ids(module);
  bind_selector(module);
  bind_sieve(module);
}

}  // namespace tokenloom::bindings
