#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/interruptible.hpp"
#include "documents/text_pair_encoder.hpp"

namespace tokenloom::bindings {

void bind_text_pairs(nb::module_& module) {
  using Options = TextPairOptions;
  nb::class_<Options>(module, "TextPairOptions")
      .def(nb::init<>())
      .def_rw("first", &Options::first)
      .def_rw("second", &Options::second)
      .def_rw("before", &Options::before)
      .def_rw("between", &Options::between)
      .def_rw("after", &Options::after)
      .def_rw("label", &Options::label)
      .def_rw("classes", &Options::classes)
      .def_rw("is_regression", &Options::is_regression)
      .def_rw("special_text", &Options::special_text)
      .def_rw("holdout", &Options::holdout);
  module.def("text_pair_encoder", [](const Handle<Tokenizer>& tokenizer, const Options& options) {
    return Handle<RecordEncoder>{text_pair_encoder(tokenizer.shared, options)};
  });
  module.def("label_spellings", [](const Handle<RecordInput>& input, const Handle<RecordEncoder>& sieve,
                                   const FieldNames& label, size_t most) {
    const InterruptibleWithoutGil release;
    return label_spellings(*input.shared, *sieve.shared, label, most);
  });
}

}  // namespace tokenloom::bindings
