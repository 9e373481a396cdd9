#include <nanobind/ndarray.h>

#include <vector>

#include "bindings/interruptible.hpp"
#include "store/token_documents.hpp"
#include "tokenloom/loader.hpp"

namespace tokenloom::bindings {

void bind_survey(nb::module_& module);

namespace {

using Numbers = nb::ndarray<nb::numpy, uint64_t, nb::ndim<1>>;

Numbers to_array(std::vector<uint64_t> values) {
  auto held = std::make_unique<std::vector<uint64_t>>(std::move(values));
  held->reserve(1);  // An empty array needs an address too.
  const nb::capsule owner(held.get(),
                          [](void* vector) noexcept { delete static_cast<std::vector<uint64_t>*>(vector); });
  std::vector<uint64_t>& owned = *held.release();
  return Numbers(owned.data(), {owned.size()}, owner);
}

// The source, then the uncut length, of each document that starts in the step's rows.
Numbers new_documents(const Step& step) {
  std::vector<uint64_t> values;
  for (const Row& row : step.rows) {
    for (const Piece& piece : row.pieces) {
      if (piece.first) values.insert(values.end(), {piece.document.source, piece.document.full_width()});
    }
  }
  return to_array(std::move(values));
}

Numbers document_lengths(const Handle<TokenDocuments>& documents,
                         const nb::ndarray<const int64_t, nb::ndim<1>, nb::device::cpu>& indices) {
  std::vector<uint64_t> values;
  {
    const InterruptibleWithoutGil release;
    for (size_t i = 0; i < indices.size(); ++i) {
      const auto index = static_cast<uint64_t>(indices(i));
      if (index >= documents.shared->size()) throw nb::index_error("document index out of range");
      values.push_back(documents.shared->document(index).length);
    }
  }
  return to_array(std::move(values));
}

}  // namespace

void bind_inspection(nb::module_& module) {
  module.def("new_documents", &new_documents);
  module.def("document_lengths", &document_lengths);
  bind_survey(module);
}

}  // namespace tokenloom::bindings
