#include "bindings/batch.hpp"

#include <nanobind/ndarray.h>

namespace tokenloom::bindings {
namespace {

std::pair<nb::dlpack::dtype, const char*> type_of(const BatchArray& array) {
  if (array.kind == BatchArray::Kind::kFloat) return {nb::dtype<float>(), "float32"};
  if (array.kind == BatchArray::Kind::kBool) return {nb::dtype<bool>(), "bool"};
  if (array.item_bytes == sizeof(int64_t)) return {nb::dtype<int64_t>(), "int64"};
  return {nb::dtype<int32_t>(), "int32"};
}

// An array if all are numbers that one can hold, and otherwise a list.
nb::object kept_values(const std::string& json) {
  auto values =
      nb::cast<nb::list>(nb::module_::import_("json").attr("loads")(nb::bytes(json.data(), json.size())));
  bool has_float = false;
  for (const nb::handle value : values) {
    int64_t whole = 0;
    const bool is_float = nb::isinstance<nb::float_>(value);
    if (!is_float && (nb::isinstance<nb::bool_>(value) || !nb::try_cast(value, whole, false))) return values;
    has_float |= is_float;
  }
  return nb::module_::import_("numpy").attr("array")(values, has_float ? "float64" : "int64");
}

}  // namespace

nb::dict to_dict(const Batch& batch) {
  using Owner = std::shared_ptr<void>;
  const auto key = [](std::string_view name) { return nb::str(name.data(), name.size()); };
  nb::dict result;
  for (const BatchArray& array : batch.arrays) {
    const nb::capsule owner(new Owner(array.data),
                            [](void* held) noexcept { delete static_cast<Owner*>(held); });
    const auto [type, type_name] = type_of(array);
    nb::ndarray<nb::numpy> values(array.data.get(), array.shape.size(), array.shape.data(), owner, nullptr,
                                  type);
    // Without the view its type would be np.longlong, which on Linux is equal to np.int64 but not the same.
    result[key(array.name)] = nb::cast(values).attr("view")(type_name);
  }
  for (const auto& [name, number] : batch.numbers) result[key(name)] = number;
  for (const auto& [name, flag] : batch.flags) result[key(name)] = flag;
  for (const auto& [name, json] : batch.kept) result[key(name)] = kept_values(json);
  return result;
}

}  // namespace tokenloom::bindings
