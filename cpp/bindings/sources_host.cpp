#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/channel.hpp"
#include "formats/arrow_rows.hpp"
#include "formats/parquet/chunk_reader.hpp"
#include "formats/parquet/row_groups.hpp"
#include "host/host.hpp"
#include "io/expansion.hpp"

// Answers are copied, so the engine never holds memory whose release would need the GIL.
namespace tokenloom::bindings {
namespace {

using Self = ChannelHandle<HostChannel>;
using Call = HostChannel::Call;
using Capsules = std::pair<nb::capsule, nb::capsule>;

void answer_bytes(Self& self, Call& call, const std::vector<nb::bytes>& chunks, bool wants_input,
                  bool is_last) {
  HostResponse response;
  response.wants_input = wants_input;
  response.is_last = is_last;
  size_t size = 0;
  for (const nb::bytes& chunk : chunks) size += chunk.size();
  response.bytes.spare(size);
  // The copy is shorter than the wait to get the GIL back would be.
  for (const nb::bytes& chunk : chunks) response.bytes.append({chunk.c_str(), chunk.size()});
  self.shared->answer(call, std::move(response));
}

void answer_range(Self& self, Call& call, const nb::bytes& bytes, const nb::bytes& version) {
  HostResponse response;
  response.bytes.append({bytes.c_str(), bytes.size()});
  response.version.assign(version.c_str(), version.size());
  self.shared->answer(call, std::move(response));
}

void answer_blocks(Self& self, Call& call, BlockBuilder& blocks, uint64_t first_row, bool is_last) {
  HostResponse response;
  response.blocks = blocks.finish();
  response.first_row = first_row;
  response.is_last = is_last;
  self.shared->answer(call, std::move(response));
}

void answer_batches(Self& self, Call& call, const std::vector<Capsules>& capsules, bool as_text,
                    uint64_t max_record_bytes, uint64_t first_row, bool is_last) {
  std::vector<std::pair<const ArrowSchema*, const ArrowArray*>> batches;
  batches.reserve(capsules.size());
  for (const auto& [schema, array] : capsules) {
    batches.emplace_back(static_cast<ArrowSchema*>(schema.data("arrow_schema")),
                         static_cast<ArrowArray*>(array.data("arrow_array")));
  }
  const ReleasedGil released;
  BlockBuilder blocks(call.request.pool);
  for (const auto& [schema, array] : batches)
    copy_arrow_rows(*schema, *array, as_text, max_record_bytes, blocks);
  answer_blocks(self, call, blocks, first_row, is_last);
}

void answer_records(Self& self, Call& call, const std::vector<std::pair<RawRecord::Kind, nb::bytes>>& records,
                    uint64_t max_record_bytes, bool is_last) {
  BlockBuilder blocks(call.request.pool);
  for (const auto& [kind, bytes] : records) {
    if (bytes.size() > max_record_bytes) {
      blocks.add(record_limit_message(max_record_bytes), RawRecord::Kind::kBad);
    } else {
      blocks.add({bytes.c_str(), bytes.size()}, kind);
    }
  }
  answer_blocks(self, call, blocks, 0, is_last);
}

// Returns the groups as (index, rows, [(offset, stored size, size)]), the first row, and the rows to skip.
auto find_parquet_split(const nb::bytes& footer, uint64_t file_size, uint64_t begin, uint64_t end,
                        uint64_t skip) {
  using Extents = std::vector<std::tuple<int64_t, int64_t, int64_t>>;
  const parquet::SplitRows found =
      parquet::find_split_rows({footer.c_str(), footer.size()}, file_size, {0, begin, end, 0}, skip);
  std::vector<std::tuple<size_t, uint64_t, Extents>> groups;
  for (const parquet::RowGroup& group : found.groups) {
    Extents& extents = std::get<Extents>(groups.emplace_back(group.index, group.rows, Extents()));
    for (const parquet::Chunk& chunk : group.chunks)
      extents.emplace_back(chunk.offset, chunk.stored_size, chunk.size);
  }
  return std::tuple(groups, found.first_row, found.skip);
}

}  // namespace

void bind_source_host(nb::module_& module) {
  module.def("find_parquet_split", find_parquet_split);
  module.def("largest_parquet_page",
             [](const nb::bytes& chunk) { return parquet::largest_page({chunk.c_str(), chunk.size()}); });
  module.def("expands_too_far", expands_too_far);
  nb::enum_<HostRequest::Kind>(module, "SourceRequest")
      .value("fetch", HostRequest::Kind::kFetch)
      .value("decode", HostRequest::Kind::kDecode)
      .value("rows", HostRequest::Kind::kRows)
      .value("range", HostRequest::Kind::kRange)
      .value("close", HostRequest::Kind::kClose);
  auto classes = bind_channel<HostChannel>(module, "Source");
  const auto expose = [&classes](const char* name, auto member) {
    classes.call.def_prop_ro(name, [member](const Call& call) { return call.request.*member; });
  };
  expose("kind", &HostRequest::kind);
  expose("source", &HostRequest::source);
  expose("stream", &HostRequest::stream);
  expose("file", &HostRequest::file);
  expose("begin", &HostRequest::begin);
  expose("end", &HostRequest::end);
  expose("size", &HostRequest::size);
  expose("skip", &HostRequest::skip);
  expose("codec", &HostRequest::codec);
  expose("is_last", &HostRequest::is_last);
  classes.call
      .def_prop_ro("abandoned",
                   [](const Call& call) { return call.request.abandoned && *call.request.abandoned; })
      .def("take_input", [](Call& call) {
        const Buffer<char> input = std::move(call.request.input);
        return nb::bytes(input.data(), input.size());
      });
  classes.channel.def("answer_bytes", answer_bytes)
      .def("answer_range", answer_range)
      .def("answer_batches", answer_batches)
      .def("answer_records", answer_records);
}

}  // namespace tokenloom::bindings
