#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "bindings/batch.hpp"
#include "rows/causal_rows.hpp"
#include "rows/record_rows.hpp"

namespace tokenloom::bindings {

nb::dict to_dict(const Batch& batch) {
  using Owner = std::shared_ptr<void>;
  const auto key = [](std::string_view name) { return nb::str(name.data(), name.size()); };
  nb::dict result;
  for (const BatchArray& array : batch.arrays) {
    const nb::capsule owner(new Owner(array.data),
                            [](void* held) noexcept { delete static_cast<Owner*>(held); });
    const bool is_wide = array.item_bytes == sizeof(int64_t);
    const auto type = is_wide ? nb::dtype<int64_t>() : nb::dtype<int32_t>();
    nb::ndarray<nb::numpy> values(array.data.get(), array.shape.size(), array.shape.data(), owner, nullptr,
                                  type);
    // Without the view its type would be np.longlong, which on Linux is equal to np.int64 but not the same.
    result[key(array.name)] = nb::cast(values).attr("view")(is_wide ? "int64" : "int32");
  }
  for (const auto& [name, number] : batch.numbers) result[key(name)] = number;
  for (const auto& [name, flag] : batch.flags) result[key(name)] = flag;
  return result;
}

void bind_rows(nb::module_& module) {
  [[maybe_unused]] const nb::class_<Handle<RowFormat>> format(module, "RowFormat");
  [[maybe_unused]] const nb::class_<Handle<DocumentTransform>> transform(module, "DocumentTransform");

  nb::enum_<CausalOptions::Arrangement>(module, "Arrangement")
      .value("concat", CausalOptions::Arrangement::kConcat)
      .value("single", CausalOptions::Arrangement::kSingle)
      .value("best_fit", CausalOptions::Arrangement::kBestFit);
  nb::enum_<Fit::Overflow>(module, "Overflow")
      .value("keep", Fit::Overflow::kKeep)
      .value("crop", Fit::Overflow::kCrop)
      .value("truncate", Fit::Overflow::kTruncate)
      .value("drop", Fit::Overflow::kDrop);
  nb::class_<CausalOptions>(module, "CausalOptions")
      .def(nb::init<>())
      .def_rw("arrangement", &CausalOptions::arrangement)
      .def_rw("overflow", &CausalOptions::overflow)
      .def_rw("split_sources", &CausalOptions::split_sources)
      .def_rw("seq_len", &CausalOptions::seq_len)
      .def_rw("stride", &CausalOptions::stride)
      .def_rw("row_bos", &CausalOptions::row_bos)
      .def_rw("pad_left", &CausalOptions::pad_left)
      .def_rw("pad_id", &CausalOptions::pad_id)
      .def_rw("ignore_index", &CausalOptions::ignore_index)
      .def_rw("next_token_targets", &CausalOptions::next_token_targets)
      .def_rw("boundaries", &CausalOptions::boundaries)
      .def_rw("seqio", &CausalOptions::seqio)
      .def_rw("source_ids", &CausalOptions::source_ids);

  module.def("causal_rows",
             [](const CausalOptions& options) { return Handle<RowFormat>{causal_rows(options)}; });
  module.def("record_rows", [] { return Handle<RowFormat>{record_rows()}; });
}

}  // namespace tokenloom::bindings
