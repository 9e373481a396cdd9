#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/channel.hpp"
#include "formats/file_input.hpp"
#include "formats/parquet/row_groups.hpp"
#include "host/host.hpp"
#include "io/gzip_stream.hpp"
#include "io/zstd_stream.hpp"

namespace tokenloom::bindings {

void bind_source_host(nb::module_& module);

namespace {

using Input = Handle<RecordInput>;
using Position = std::pair<uint64_t, uint64_t>;
using SplitTuple = std::tuple<size_t, uint64_t, uint64_t, uint64_t>;

// Names cross as bytes, since a file's need not be UTF-8.

void bind_files(nb::module_& module) {
  nb::enum_<Format>(module, "Format")
      .value("json", Format::kJson)
      .value("text", Format::kText)
      .value("lines", Format::kLines)
      .value("paragraphs", Format::kParagraphs)
      .value("csv", Format::kCsv)
      .value("tsv", Format::kTsv)
      .value("parquet", Format::kParquet)
      .value("arrow", Format::kArrow)
      .value("memory", Format::kMemory);
  nb::class_<InputFile>(module, "InputFile")
      .def("__init__", [](InputFile* self, const nb::bytes& path, const nb::bytes& label, uint64_t size,
                          Format format, bool is_remote) {
        new (self) InputFile{to_string(path), to_string(label), size, format, is_remote};
      });
  module.attr("SPLIT_BYTES") = kSplitBytes;
  module.attr("LARGEST_PARQUET_FOOTER") = parquet::kLargestFooter;
  module.def("has_native_zstd", has_native_zstd);
  module.def("has_native_gzip", has_native_gzip);
  module.def("load_isal", [](const nb::bytes& path) { load_isal(path.c_str()); });
  module.def("format_of_name", [](const nb::bytes& name) { return format_of_name(to_string(name)); });
  module.def("has_compression_suffix",
             [](const nb::bytes& name) { return has_compression_suffix(to_string(name)); });
  module.def("cut_into_splits", [](const std::vector<InputFile>& files, uint64_t split_bytes) {
    std::vector<SplitTuple> splits;
    for (const Split& split : cut_into_splits(files, split_bytes)) {
      splits.emplace_back(split.file, split.begin, split.end, split.stored_bytes);
    }
    return splits;
  });
}

// For inspection, tests and benchmarks: the loader and the store read on the engine's own threads.
void bind_reader(nb::module_& module) {
  nb::enum_<RawRecord::Kind>(module, "RecordKind")
      .value("json", RawRecord::Kind::kJson)
      .value("text", RawRecord::Kind::kText)
      .value("bad", RawRecord::Kind::kBad);
  nb::class_<RecordReader>(module, "RecordReader")
      .def(
          "read",
          [](RecordReader& self) {
            RecordBlock block;
            {
              const ReleasedGil released;
              self.read(block);
            }
            std::vector<std::tuple<RawRecord::Kind, nb::bytes, uint64_t, Position>> records;
            records.reserve(block.records.size());
            for (const RawRecord& record : block.records) {
              records.emplace_back(record.kind, to_bytes(record.bytes), record.line,
                                   Position(record.after.offset, record.after.line));
            }
            return records;
          },
          "The next block, as (kind, bytes, line, position after); empty at the end.");
}

// Reads and parses every record on this thread. Returns their number and the bytes of the wanted fields.
std::pair<uint64_t, uint64_t> scan(const Input& self, std::vector<FieldNames> fields) {
  FieldReader parser(std::move(fields));
  Buffer<char> scratch;
  RecordBlock block;
  uint64_t records = 0, bytes = 0;
  for (size_t split = 0; split < self.shared->split_count(); ++split) {
    for (const auto reader = self.shared->open(split, {}); reader->read(block);
         records += block.records.size()) {
      for (const RawRecord& record : block.records) {
        scratch.clear();
        scratch.spare(record.bytes.size() + 64);
        for (const FieldValue& value : parser.read(record, scratch)) bytes += value.bytes.size();
      }
    }
  }
  return {records, bytes};
}

void bind_input(nb::module_& module) {
  nb::class_<Input>(module, "RecordInput")
      .def(
          "__init__",
          [](Input* self, std::vector<InputFile> files, const std::vector<SplitTuple>& tuples,
             WantedFields fields, uint64_t max_record_bytes, const ChannelHandle<HostChannel>& channel,
             size_t source) {
            std::vector<Split> splits;
            splits.reserve(tuples.size());
            for (const auto& [file, begin, end, stored_bytes] : tuples)
              splits.push_back({file, begin, end, stored_bytes});
            new (self) Input{make_file_input(std::move(files), std::move(splits),
                                             {std::move(fields), max_record_bytes},
                                             std::make_shared<Host>(channel.shared, source))};
          },
          nb::arg("files"), nb::arg("splits"), nb::arg("fields").none(), nb::arg("max_record_bytes"),
          nb::arg("channel"), nb::arg("source"))
      .def_prop_ro("split_count", [](const Input& self) { return self.shared->split_count(); })
      .def(
          "open",
          [](const Input& self, size_t split, Position from, size_t buffer_bytes) {
            return self.shared->open(split, {from.first, from.second}, buffer_bytes).release();
          },
          nb::arg("split"), nb::arg("position") = Position(), nb::arg("buffer_bytes") = kReaderBufferBytes,
          nb::rv_policy::take_ownership)
      .def("locate",
           [](const Input& self, size_t split, uint64_t line) {
             std::string place;
             {
               const ReleasedGil released;
               place = self.shared->locate(split, line);
             }
             return nb::steal<nb::str>(
                 PyUnicode_DecodeFSDefaultAndSize(place.data(), static_cast<Py_ssize_t>(place.size())));
           })
      .def("scan", scan, WithoutGil());
}

}  // namespace

void bind_sources(nb::module_& module) {
  bind_files(module);
  bind_reader(module);
  bind_source_host(module);
  bind_input(module);
}

}  // namespace tokenloom::bindings
