#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/bindings.hpp"
#include "encode/record_checker.hpp"
#include "encode/text_encoder.hpp"

namespace tokenloom::bindings {

void bind_templates(nb::module_& module) {
  using Encoder = Handle<RecordEncoder>;
  [[maybe_unused]] const nb::class_<Encoder> encoder(module, "RecordEncoder");
  nb::class_<Holdout>(module, "Holdout").def(nb::init<double, bool>());

  module.def("text_encoder", [](const Handle<Tokenizer>& tokenizer, const FieldNames& field,
                                bool match_special, const Holdout& holdout, uint64_t crop_chars) {
    const SpecialText special_text = match_special ? SpecialText::kMatch : SpecialText::kPlain;
    return Encoder{std::make_shared<TextEncoder>(
        tokenizer.shared, TextOptions{field, special_text, holdout, false, crop_chars})};
  });
  module.def("record_checker", [](const FieldNames& field, const Holdout& holdout) {
    return Encoder{record_checker(field, holdout)};
  });
}

}  // namespace tokenloom::bindings
