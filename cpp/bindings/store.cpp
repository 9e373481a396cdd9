#include "store/store.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/store.hpp"
#include "store/megatron.hpp"

namespace tokenloom::bindings {
namespace {

using namespace nb::literals;
using Documents = Handle<TokenDocuments>;
using IdArray = nb::ndarray<nb::numpy, int32_t, nb::ndim<1>>;

MappedFile::Access access_for(bool shuffled) {
  return shuffled ? MappedFile::Access::kRandom : MappedFile::Access::kDefault;
}

const TokenDocuments& holding(const Documents& documents, uint64_t index) {
  if (index >= documents.shared->size()) throw nb::index_error("document index out of range");
  return *documents.shared;
}

IdArray copy_ids(const Documents& documents, uint64_t index) {
  const TokenDocuments& held = holding(documents, index);
  auto ids = std::make_unique<Buffer<TokenId>>();
  {
    const ReleasedGil release;
    const StoredDocument document = held.document(index);
    held.copy_ids(document.ids, document.length, ids->spare(document.length + 1));  // Never null.
    ids->resize(document.length);
  }
  const nb::capsule owner(ids.get(),
                          [](void* buffer) noexcept { delete static_cast<Buffer<TokenId>*>(buffer); });
  Buffer<TokenId>& owned = *ids.release();
  return IdArray(owned.data(), {owned.size()}, owner);
}

// One byte for each id.
nb::bytes copy_loss(const Documents& documents, uint64_t index) {
  const TokenDocuments& held = holding(documents, index);
  std::vector<uint8_t> loss;
  {
    const ReleasedGil release;
    const StoredDocument document = held.document(index);
    loss.resize(document.length);
    held.copy_loss(document.ids, document.length, loss.data());
  }
  return nb::bytes(loss.data(), loss.size());
}

void bind_documents(nb::module_& module) {
  nb::class_<Documents>(module, "TokenDocuments")
      .def("__len__", [](const Documents& self) { return self.shared->size(); })
      .def_prop_ro("token_count", [](const Documents& self) { return self.shared->token_count(); })
      .def_prop_ro("id_bytes", [](const Documents& self) { return self.shared->id_bytes(); })
      .def("ids", &copy_ids)
      .def("loss", &copy_loss)
      .def(
          "release", [](const Documents& self) { self.shared->release(); }, WithoutGil())
      .def("text_bytes", [](const Documents& self,
                            uint64_t index) { return holding(self, index).document(index).text_bytes; })
      .def("text_hash",
           [](const Documents& self, uint64_t index) { return holding(self, index).text_hash(index); })
      .def("locate",
           [](const Documents& self, uint64_t index) { return holding(self, index).locate(index); });
}

}  // namespace

void bind_store(nb::module_& module) {
  bind_documents(module);
  nb::class_<ValidIds>(module, "ValidIds")
      .def(nb::init<>())
      .def(nb::init<uint64_t, std::vector<TokenId>>(), "vocabulary_size"_a, "marks"_a);
  nb::class_<Shard>(module, "Shard")
      .def(
          "__init__",
          [](Shard* self, const nb::bytes& path, uint32_t id_bytes, uint64_t documents, uint64_t tokens,
             uint64_t checksum, uint32_t first_origin, uint32_t version) {
            const ShardFooter footer{.version = version,
                                     .id_bytes = id_bytes,
                                     .documents = documents,
                                     .tokens = tokens,
                                     .checksum = checksum};
            new (self) Shard{to_string(path), footer, first_origin};
          },
          "path"_a, "id_bytes"_a, "documents"_a, "tokens"_a, "checksum"_a, "first_origin"_a = 0,
          "version"_a = 1)
      .def("verify", &Shard::verify, WithoutGil());

  module.def(
      "open_store",
      [](const std::string& name, size_t id_bytes, std::vector<Shard> shards,
         const std::vector<std::pair<std::string, uint64_t>>& places, bool shuffled, const ValidIds& valid) {
        std::vector<FileStretch> origins;
        origins.reserve(places.size());
        for (const auto& [file, first_line] : places) origins.push_back({file, first_line});
        return Documents{std::make_shared<const Store>(name, id_bytes, std::move(shards), std::move(origins),
                                                       access_for(shuffled), valid)};
      },
      "name"_a, "id_bytes"_a, "shards"_a, "origins"_a, "shuffled"_a, "valid"_a, WithoutGil());
  module.def(
      "open_megatron",
      [](const std::vector<nb::bytes>& prefixes, bool shuffled, const ValidIds& valid) {
        std::vector<std::string> paths;
        std::ranges::transform(prefixes, std::back_inserter(paths), to_string);
        OpenedMegatron opened;
        {
          const ReleasedGil release;
          opened = open_megatron(paths, access_for(shuffled), valid);
        }
        std::vector<nb::bytes> warnings;
        for (const std::string& warning : opened.warnings)
          warnings.emplace_back(warning.data(), warning.size());
        return std::pair(Documents{opened.documents}, warnings);
      },
      "prefixes"_a, "shuffled"_a, "valid"_a);
  module.def("checksum", [](const nb::bytes& bytes) {
    const std::string_view view(bytes.c_str(), bytes.size());
    const ReleasedGil release;
    Checksum checksum;
    checksum.add(view);
    return checksum.value();
  });
  bind_prepare(module);
}

}  // namespace tokenloom::bindings
