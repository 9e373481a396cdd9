#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/store.hpp"
#include "prepare/batch_stream.hpp"
#include "store/exports.hpp"

namespace tokenloom::bindings {
namespace {

using namespace nb::literals;
using ByteView = nb::ndarray<nb::memview, const uint8_t, nb::ndim<1>>;

struct StreamHandle {
  std::unique_ptr<BatchStream> stream;
};

template <typename T>
nb::bytes to_bytes(const std::vector<T>& items) {
  return nb::bytes(items.data(), items.size() * sizeof(T));
}

void append_buffer(OutputFile& file, const nb::object& data) {
  Py_buffer view;
  if (PyObject_GetBuffer(data.ptr(), &view, PyBUF_SIMPLE) != 0) throw nb::python_error();
  const std::unique_ptr<Py_buffer, decltype(&PyBuffer_Release)> held(&view, &PyBuffer_Release);
  const ReleasedGil release;
  file.append({static_cast<const char*>(view.buf), static_cast<size_t>(view.len)});
}

void bind_batches(nb::module_& module) {
  nb::class_<DocumentOrder>(module, "DocumentOrder")
      .def(
          "__init__",
          [](DocumentOrder* self, const std::vector<std::tuple<uint64_t, uint64_t, uint64_t>>& draws,
             bool shuffle, uint64_t seed) {
            std::vector<DocumentOrder::Source> sources;
            sources.reserve(draws.size());
            for (const auto& [first, size, count] : draws) sources.push_back({first, size, count});
            new (self) DocumentOrder(std::move(sources), shuffle, seed);
          },
          "draws"_a, "shuffle"_a, "seed"_a);

  nb::class_<Handle<BatchReader>>(module, "BatchReader")
      .def(
          "__init__",
          [](Handle<BatchReader>* self, size_t id_bytes, std::vector<Shard> shards, const nb::bytes& bits) {
            std::vector<uint64_t> words(bits.size() / sizeof(uint64_t));
            std::copy_n(bits.c_str(), words.size() * sizeof(uint64_t), reinterpret_cast<char*>(words.data()));
            const ReleasedGil release;
            auto kept = words.empty() ? std::nullopt : std::optional(KeptDocuments(std::move(words)));
            auto store =
                std::make_shared<const Store>("the output", id_bytes, std::move(shards),
                                              std::vector<FileStretch>(), MappedFile::Access::kDefault);
            new (self)
                Handle<BatchReader>{std::make_shared<const BatchReader>(std::move(store), std::move(kept))};
          },
          "id_bytes"_a, "shards"_a, "kept"_a = nb::bytes(""))
      .def(
          "count_tokens",
          [](const Handle<BatchReader>& self, const DocumentOrder& order, uint64_t begin, uint64_t end) {
            uint64_t tokens = 0;
            for (const auto& place : self.shared->find(order.documents(begin, end))) tokens += place.length();
            return tokens;
          },
          WithoutGil());

  nb::class_<DocumentBatch>(module, "DocumentBatch")
      .def("__len__", [](const DocumentBatch& self) { return self.entries.size(); })
      .def_prop_ro("tokens", &DocumentBatch::tokens)
      .def_prop_ro("text_bytes",
                   [](const DocumentBatch& self) {
                     uint64_t bytes = 0;
                     for (const IndexEntry& entry : self.entries) bytes += entry.text_bytes;
                     return bytes;
                   })
      .def_prop_ro(
          "ids",
          [](const DocumentBatch& self) {
            return ByteView(reinterpret_cast<const uint8_t*>(self.ids.data()), {self.ids.size()});
          },
          nb::for_getter(nb::sig("def ids(self, /) -> memoryview")))
      .def("arrow_columns", [](const DocumentBatch& self) {
        const ArrowColumns columns = arrow_columns(self);
        return std::pair(to_bytes(columns.offsets), to_bytes(columns.bits_per_token));
      });

  nb::class_<StreamHandle>(module, "BatchStream")
      .def(
          "__init__",
          [](StreamHandle* self, const Handle<BatchReader>& reader, const DocumentOrder& order,
             uint64_t begin, uint64_t end, size_t id_bytes, std::vector<TokenId> prefix,
             std::vector<TokenId> suffix, size_t threads) {
            Framing framing{id_bytes, std::move(prefix), std::move(suffix)};
            new (self) StreamHandle{
                std::make_unique<BatchStream>(reader.shared, order, begin, end, std::move(framing), threads)};
          },
          "reader"_a, "order"_a, "begin"_a, "end"_a, "id_bytes"_a, "prefix"_a, "suffix"_a, "threads"_a)
      .def(
          "take", [](StreamHandle& self) { return self.stream->take(kWaitSlice); }, WithoutGil(),
          nb::sig("def take(self) -> DocumentBatch | None"))
      .def_prop_ro("done", [](const StreamHandle& self) { return self.stream->done(); })
      .def("close", [](StreamHandle& self) { self.stream.reset(); }, WithoutGil());
}

void bind_writers(nb::module_& module) {
  nb::class_<OutputFile>(module, "OutputFile")
      .def("__init__",
           [](OutputFile* self, const nb::bytes& path) { new (self) OutputFile(to_string(path)); })
      .def("append", &append_buffer)
      .def("write_at", [](OutputFile& self, uint64_t offset,
                          const nb::bytes& data) { self.write_at(offset, to_string(data)); })
      .def("sync", &OutputFile::sync, WithoutGil())
      .def("publish", &OutputFile::publish, WithoutGil());

  nb::class_<ShardFooter>(module, "ShardFooter")
      .def_ro("documents", &ShardFooter::documents)
      .def_ro("tokens", &ShardFooter::tokens)
      .def_ro("checksum", &ShardFooter::checksum)
      .def_prop_ro("file_size", &ShardFooter::file_size);

  nb::class_<ShardWriter>(module, "ShardWriter")
      .def("__init__", [](ShardWriter* self, const nb::bytes& path, size_t id_bytes,
                          uint32_t version) { new (self) ShardWriter(to_string(path), id_bytes, version); })
      .def(
          "add", [](ShardWriter& self, const DocumentBatch& batch) { add_to_shard(batch, self); },
          WithoutGil())
      .def("finish", &ShardWriter::finish, WithoutGil())
      .def_prop_ro("file", &ShardWriter::file);

  nb::class_<MegatronIndexWriter>(module, "MegatronIndexWriter")
      .def(nb::init<OutputFile&, uint64_t, size_t>(), "file"_a, "documents"_a, "id_bytes"_a,
           nb::keep_alive<1, 2>())
      .def("add", &MegatronIndexWriter::add, WithoutGil());
}

}  // namespace

void bind_prepare_output(nb::module_& module) {
  bind_batches(module);
  bind_writers(module);
}

}  // namespace tokenloom::bindings
