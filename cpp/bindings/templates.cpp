#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/bindings.hpp"
#include "documents/field_format.hpp"
#include "documents/field_holdout.hpp"
#include "documents/ids_encoder.hpp"
#include "documents/kept_fields.hpp"
#include "documents/prompt_encoders.hpp"
#include "documents/record_checker.hpp"
#include "tokenloom/text_encoder.hpp"

namespace tokenloom::bindings {
namespace {

using Encoder = Handle<RecordEncoder>;

void bind_prompts(nb::module_& module) {
  using Id = std::optional<TokenId>;
  nb::class_<PromptOptions>(module, "PromptOptions")
      .def(nb::init<>())
      .def_rw("prompt", &PromptOptions::prompt)
      .def_rw("reply", &PromptOptions::reply)
      .def_rw("label", &PromptOptions::label)
      .def_rw("prompt_format", &PromptOptions::prompt_format)
      .def_rw("reply_format", &PromptOptions::reply_format)
      .def_rw("ignored", &PromptOptions::ignored)
      .def_rw("loss_on_prompt", &PromptOptions::loss_on_prompt)
      .def_rw("special_text", &PromptOptions::special_text)
      .def_rw("holdout", &PromptOptions::holdout)
      .def_rw("holds_out_by_prompt", &PromptOptions::holds_out_by_prompt);
  module.def("instruction_encoder", [](const Handle<Tokenizer>& tokenizer, const PromptOptions& options,
                                       const FieldNames& input, Id user, Id assistant) {
    return Encoder{instruction_encoder(tokenizer.shared, options, {input, user, assistant})};
  });
  module.def("completion_encoder", [](const Handle<Tokenizer>& tokenizer, const PromptOptions& options) {
    return Encoder{completion_encoder(tokenizer.shared, options)};
  });
  module.def("seq2seq_encoder",
             [](const Handle<Tokenizer>& tokenizer, const PromptOptions& options, Id bos, Id eos) {
               return Encoder{seq2seq_encoder(tokenizer.shared, options, bos, eos)};
             });
  module.def("ids_encoder", [](const std::array<FieldNames, 3>& fields,
                               const std::vector<FieldNames>& loss_masks, uint64_t vocab_size, Id bos, Id eos,
                               int64_t ignore_index, const Holdout& holdout, bool refuses_packed) {
    return Encoder{ids_encoder({fields[0], fields[1], fields[2], loss_masks, vocab_size, bos, eos,
                                ignore_index, holdout, refuses_packed})};
  });
}

}  // namespace

void bind_chat(nb::module_& module);        // In chat.cpp.
void bind_text_pairs(nb::module_& module);  // In text_pairs.cpp.

void bind_templates(nb::module_& module) {
  [[maybe_unused]] const nb::class_<Encoder> encoder(module, "RecordEncoder");
  nb::enum_<SpecialText>(module, "SpecialText")
      .value("plain", SpecialText::kPlain)
      .value("match", SpecialText::kMatch);
  nb::class_<Holdout>(module, "Holdout").def(nb::init<double, bool>());
  nb::class_<FieldFormat>(module, "FieldFormat")
      .def(nb::init<>())
      .def(nb::init<std::vector<std::string>, std::vector<std::string>>());
  nb::class_<IgnoredFields>(module, "IgnoredFields")
      .def(nb::init<std::vector<std::pair<std::string, std::string>>>());

  module.def("text_encoder", [](const Handle<Tokenizer>& tokenizer, const FieldNames& field,
                                SpecialText special_text, const Holdout& holdout, bool hashed,
                                uint64_t crop_chars, std::optional<TokenId> bos, std::optional<TokenId> eos) {
    return Encoder{std::make_shared<TextEncoder>(
        tokenizer.shared, TextOptions{field, special_text, holdout, hashed, crop_chars, bos, eos})};
  });
  module.attr("PACKING_FIELDS") = std::vector<std::string>(kPackingFields.begin(), kPackingFields.end());
  module.def("record_checker", [](const FieldNames& field, const Holdout& holdout, bool hashed) {
    return Encoder{record_checker(field, holdout, hashed)};
  });
  module.def("hold_out_by_field", [](const Encoder& inner, const std::string& field, const Holdout& holdout) {
    return Encoder{hold_out_by_field(inner.shared, field, holdout)};
  });
  module.def("keep_fields", [](const Encoder& inner, const std::vector<std::string>& names) {
    return Encoder{keep_fields(inner.shared, names)};
  });
  bind_prompts(module);
  bind_chat(module);
  bind_text_pairs(module);
}

}  // namespace tokenloom::bindings
