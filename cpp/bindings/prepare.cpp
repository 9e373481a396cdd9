#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/store.hpp"
#include "prepare/tokenize_job.hpp"

namespace tokenloom::bindings {
namespace {

using namespace nb::literals;

// Python must call close(), since dropping a running job would join its threads while holding the GIL.
struct JobHandle {
  std::unique_ptr<TokenizeJob> job;
};

std::vector<std::tuple<size_t, uint64_t, nb::bytes>> to_tuples(const std::vector<RecordNote>& notes) {
  std::vector<std::tuple<size_t, uint64_t, nb::bytes>> tuples;
  tuples.reserve(notes.size());
  for (const auto& [split, line, text] : notes)
    tuples.emplace_back(split, line, nb::bytes(text.data(), text.size()));
  return tuples;
}

void bind_written_shard(nb::module_& module) {
  nb::class_<WrittenShard>(module, "WrittenShard")
      .def_ro("task", &WrittenShard::task)
      .def_ro("part", &WrittenShard::part)
      .def_ro("footer", &WrittenShard::footer)
      .def_ro("last", &WrittenShard::last)
      .def_ro("split_lines", &WrittenShard::split_lines)
      .def_ro("text_bytes", &WrittenShard::text_bytes)
      .def_ro("empty", &WrittenShard::empty)
      .def_ro("special_text", &WrittenShard::special_text)
      .def_ro("lone_surrogates", &WrittenShard::lone_surrogates)
      .def_ro("skipped", &WrittenShard::skipped)
      .def_ro("filtered", &WrittenShard::filtered)
      .def_ro("messages_omitted", &WrittenShard::messages_omitted)
      .def_ro("reasoning_omitted", &WrittenShard::reasoning_omitted)
      .def_ro("tool_calls_omitted", &WrittenShard::tool_calls_omitted)
      .def_ro("tools_omitted", &WrittenShard::tools_omitted)
      .def_prop_ro("next",
                   [](const WrittenShard& self) {
                     return std::tuple(self.next_split, self.next.offset, self.next.line);
                   })
      .def_prop_ro("first_skipped", [](const WrittenShard& self) { return to_tuples(self.first_skipped); })
      .def_prop_ro("warnings", [](const WrittenShard& self) { return to_tuples(self.warnings); })
      .def(
          "publish",
          [](WrittenShard& self) {
            if (self.writer) self.writer->file().publish();
          },
          WithoutGil());
}

void bind_job(nb::module_& module) {
  nb::class_<ShardTask>(module, "ShardTask")
      .def(
          "__init__",
          [](ShardTask* self, const Handle<RecordInput>& input, const Handle<RecordEncoder>& encoder,
             std::tuple<size_t, uint64_t, uint64_t> start, size_t end_split, uint32_t first_origin,
             const nb::bytes& path_prefix, uint32_t first_part, bool lacks_bos, bool lacks_eos) {
            const auto [split, offset, line] = start;
            new (self) ShardTask{input.shared, encoder.shared,         split,      {offset, line}, end_split,
                                 first_origin, to_string(path_prefix), first_part, lacks_bos,      lacks_eos};
          },
          "input"_a, "encoder"_a, "start"_a, "end_split"_a, "first_origin"_a, "path_prefix"_a, "first_part"_a,
          "lacks_bos"_a, "lacks_eos"_a);

  nb::class_<JobHandle>(module, "TokenizeJob")
      .def(
          "__init__",
          [](JobHandle* self, std::vector<ShardTask> tasks, size_t id_bytes, uint32_t version,
             bool skip_bad_records, uint64_t shard_bytes, size_t threads) {
            const ShardOptions options{.id_bytes = id_bytes,
                                       .skip_bad_records = skip_bad_records,
                                       .max_input_bytes = shard_bytes,
                                       .version = version};
            new (self) JobHandle{std::make_unique<TokenizeJob>(std::move(tasks), options, threads)};
          },
          "tasks"_a, "id_bytes"_a, "version"_a, "skip_bad_records"_a, "shard_bytes"_a, "threads"_a,
          WithoutGil())
      .def(
          "take", [](JobHandle& self) { return self.job->take(kWaitSlice); }, WithoutGil(),
          nb::sig("def take(self) -> WrittenShard | None"))
      .def_prop_ro("done", [](JobHandle& self) { return self.job->done(); })
      .def_prop_ro("progress",
                   [](JobHandle& self) {
                     const auto [stored_bytes, records, tokens] = self.job->progress();
                     return std::tuple(stored_bytes, records, tokens);
                   })
      .def("cancel", [](JobHandle& self) { self.job->cancel(); })
      .def("close", [](JobHandle& self) { self.job.reset(); }, WithoutGil());
}

}  // namespace

void bind_prepare(nb::module_& module) {
  bind_prepare_output(module);
  bind_written_shard(module);
  bind_job(module);
}

}  // namespace tokenloom::bindings
