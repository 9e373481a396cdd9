#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/bindings.hpp"
#include "documents/fim.hpp"
#include "rows/denoising_rows.hpp"

namespace tokenloom::bindings {
namespace {

void bind_denoising(nb::module_& module) {
  nb::class_<Denoiser>(module, "Denoiser").def(nb::init<std::vector<TokenId>, double, double, double>());
  nb::class_<NoiseOptions>(module, "NoiseOptions").def(nb::init<std::vector<TokenId>, TokenId, bool>());
  nb::class_<DenoisingOptions>(module, "DenoisingOptions")
      .def(nb::init<>())
      .def_rw("denoisers", &DenoisingOptions::denoisers)
      .def_rw("noise", &DenoisingOptions::noise)
      .def_rw("example_len", &DenoisingOptions::example_len)
      .def_rw("inputs_len", &DenoisingOptions::inputs_len)
      .def_rw("targets_len", &DenoisingOptions::targets_len)
      .def_rw("packed", &DenoisingOptions::packed)
      .def_rw("decoder_only", &DenoisingOptions::decoder_only)
      .def_rw("seqio", &DenoisingOptions::seqio)
      .def_rw("causal", &DenoisingOptions::causal);
  module.def("denoising_rows",
             [](const DenoisingOptions& options) { return Handle<RowFormat>{denoising_rows(options)}; });
  module.def("bare_documents", [](std::optional<TokenId> bos, TokenId eos, bool keep_eos) {
    return Handle<DocumentTransform>{bare_documents(bos, eos, keep_eos)};
  });
}

void bind_fim(nb::module_& module) {
  nb::class_<FimOptions>(module, "FimOptions")
      .def(nb::init<>())
      .def_rw("rate", &FimOptions::rate)
      .def_rw("spm_rate", &FimOptions::spm_rate)
      .def_rw("by_characters", &FimOptions::by_characters)
      .def_rw("sources", &FimOptions::sources)
      .def_rw("prefix", &FimOptions::prefix)
      .def_rw("suffix", &FimOptions::suffix)
      .def_rw("middle", &FimOptions::middle)
      .def_rw("end", &FimOptions::end)
      .def_rw("bos", &FimOptions::bos)
      .def_rw("eos", &FimOptions::eos)
      .def_rw("special_text", &FimOptions::special_text)
      .def_rw("sentinels_in_text", &FimOptions::sentinels_in_text)
      .def_rw("lead", &FimOptions::lead);
  module.def("fill_in_the_middle", [](const Handle<Tokenizer>& tokenizer, const FimOptions& options) {
    return Handle<DocumentTransform>{fill_in_the_middle(tokenizer.shared, options)};
  });
}

}  // namespace

void bind_objectives(nb::module_& module) {
  bind_denoising(module);
  bind_fim(module);
}

}  // namespace tokenloom::bindings
