#include "store/store.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/channel.hpp"
#include "bindings/interruptible.hpp"
#include "bindings/store.hpp"
#include "host/hosted_file.hpp"
#include "store/flat_files.hpp"
#include "store/megatron.hpp"

namespace tokenloom::bindings {
namespace {

using namespace nb::literals;
using Documents = Handle<TokenDocuments>;
using Waits = nb::call_guard<InterruptibleWithoutGil>;  // For a remote store.
using ReadIds = nb::ndarray<nb::numpy, int32_t, nb::ndim<1>>;

MappedFile::Access access_for(bool shuffled) {
  return shuffled ? MappedFile::Access::kRandom : MappedFile::Access::kDefault;
}

const TokenDocuments& holding(const Documents& documents, uint64_t index) {
  if (index >= documents.shared->size()) throw nb::index_error("document index out of range");
  return *documents.shared;
}

// Fetches a few megabytes of documents, and returns the number of the first that it left.
uint64_t fetch_from(const Documents& documents, uint64_t first) {
  constexpr uint64_t kMostDocuments = 16 << 10;
  constexpr uint64_t kEnoughIds = 2 << 20;
  const TokenDocuments& held = holding(documents, first);
  if (!held.is_remote()) return held.size();
  const uint64_t end = std::min(held.size(), first + kMostDocuments);
  held.fetch_index(first, end - first);
  const IdPlace from = held.document(first).ids;
  uint64_t ids = 0;
  for (; first < end && ids < kEnoughIds; ++first) {
    const StoredDocument next = held.document(first);
    if (next.ids.file != from.file) break;
    ids += next.length;
  }
  held.fetch_ids(from, ids);
  return first;
}

ReadIds copy_ids(const Documents& documents, uint64_t index) {
  const TokenDocuments& held = holding(documents, index);
  auto ids = std::make_unique<Buffer<TokenId>>();
  {
    const InterruptibleWithoutGil release;
    const StoredDocument document = held.document(index);
    held.copy_ids(document.ids, document.length, ids->spare(document.length + 1));  // Never null.
    ids->resize(document.length);
  }
  const nb::capsule owner(ids.get(),
                          [](void* buffer) noexcept { delete static_cast<Buffer<TokenId>*>(buffer); });
  Buffer<TokenId>& owned = *ids.release();
  return ReadIds(owned.data(), {owned.size()}, owner);
}

// One byte for each id.
nb::bytes copy_loss(const Documents& documents, uint64_t index) {
  const TokenDocuments& held = holding(documents, index);
  std::vector<uint8_t> loss;
  {
    const InterruptibleWithoutGil release;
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
      .def(
          "text_bytes",
          [](const Documents& self, uint64_t index) {
            return holding(self, index).document(index).text_bytes;
          },
          Waits())
      .def(
          "text_hash",
          [](const Documents& self, uint64_t index) { return holding(self, index).text_hash(index); },
          Waits())
      .def(
          "locate", [](const Documents& self, uint64_t index) { return holding(self, index).locate(index); },
          Waits())
      .def("fetch_from", &fetch_from, Waits());
}

struct CacheHandle {
  std::shared_ptr<PageCache> shared;
};

void bind_page_cache(nb::module_& module) {
  nb::class_<CacheHandle>(module, "PageCache")
      .def(
          "__init__",
          [](CacheHandle* self, uint64_t memory_bytes, const nb::bytes& path, uint64_t disk_bytes) {
            auto disk =
                disk_bytes > 0 ? std::make_unique<const DiskCache>(to_string(path), disk_bytes) : nullptr;
            new (self) CacheHandle{make_process_bound<PageCache>(memory_bytes, std::move(disk))};
          },
          "memory_bytes"_a, "path"_a, "disk_bytes"_a)
      .def(
          "make_remote",
          [](const CacheHandle& self, Shard& shard, const ChannelHandle<HostChannel>& channel, size_t source,
             size_t file) {
            shard.remote =
                std::make_shared<const HostedFile>(std::make_shared<Host>(channel.shared, source),
                                                   self.shared, file, shard.footer.file_size(), shard.tail());
          },
          "shard"_a, "channel"_a, "source"_a, "file"_a);
}

// Each file is given as the members of FlatFile.
Documents open_flat(
    const std::vector<std::tuple<nb::bytes, uint64_t, uint64_t, nb::bytes, uint64_t, bool>>& listed,
    size_t stored_bytes, bool shuffled, const ValidIds& valid) {
  std::vector<FlatFile> files;
  files.reserve(listed.size());
  for (const auto& [path, header_bytes, tokens, edges_path, edges, continues] : listed)
    files.push_back({to_string(path), header_bytes, tokens, to_string(edges_path), edges, continues});
  const ReleasedGil release;
  return {open_flat_files(files, stored_bytes, access_for(shuffled), valid)};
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
      .def_prop_ro("file_size", [](const Shard& self) { return self.footer.file_size(); })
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
        warnings.reserve(opened.warnings.size());
        for (const std::string& warning : opened.warnings)
          warnings.emplace_back(warning.data(), warning.size());
        return std::pair(Documents{opened.documents}, warnings);
      },
      "prefixes"_a, "shuffled"_a, "valid"_a);
  module.def("open_flat_files", &open_flat, "files"_a, "stored_bytes"_a, "shuffled"_a, "valid"_a);
  bind_page_cache(module);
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
