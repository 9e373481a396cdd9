#include "tokenloom/loader.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "base/process_bound.hpp"
#include "bindings/batch.hpp"
#include "bindings/interruptible.hpp"
#include "loader/options.hpp"
#include "loader/row_format.hpp"
#include "loader/row_reader.hpp"
#include "order/indexed/position.hpp"
#include "order/streaming/file_history.hpp"
#include "order/streaming/streaming_order.hpp"
#include "store/token_documents.hpp"

namespace tokenloom::bindings {
namespace {

constexpr std::chrono::milliseconds kSignalCheck{50};

struct LoaderHandle {
  std::shared_ptr<Loader> shared;
};

// Letting go of the GIL costs milliseconds beside a busy thread, so a step that is ready is taken with it.
Step next_step(Loader& loader) {
  std::optional<Step> step = loader.poll({});
  while (!step) {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    const ReleasedGil release;
    step = loader.poll(kSignalCheck);
  }
  return std::move(*step);
}

nb::str to_str(const std::string& text) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace"));
}

LoaderOptions make_options(const std::string& spec, std::vector<Source> sources,
                           const std::optional<Handle<Tokenizer>>& tokenizer) {
  LoaderOptions options = loader_options(Spec::parse(spec), tokenizer ? tokenizer->shared : nullptr);
  options.sources = std::move(sources);
  return options;
}

void bind_row_reader(nb::module_& module) {
  struct Reader {
    std::shared_ptr<RowReader> shared;
  };
  nb::class_<Reader>(module, "RowReader")
      .def(
          "__init__",
          [](Reader* self, const std::string& spec, std::vector<Source> sources,
             const std::optional<Handle<Tokenizer>>& tokenizer) {
            LoaderOptions options = make_options(spec, std::move(sources), tokenizer);
            const ReleasedGil release;
            new (self) Reader{make_process_bound<RowReader>(std::move(options))};
          },
          nb::arg("spec"), nb::arg("sources"), nb::arg("tokenizer").none())
      .def_prop_ro("start",
                   [](const Reader& self) {
                     return Handle<Position>{std::make_shared<Position>(self.shared->start())};
                   })
      .def("clocks",
           [](const Reader& self) {
             const Timeline& timeline =
                 dynamic_cast<const IndexedPosition&>(*self.shared->start().order).run()->timeline();
             std::vector<std::pair<uint64_t, std::optional<uint64_t>>> clocks;
             clocks.reserve(timeline.clocks().size());
             for (uint32_t source = 0; source < timeline.clocks().size(); ++source)
               clocks.emplace_back(timeline.clocks()[source].rows, timeline.capped_at(source));
             return clocks;
           })
      .def("read", [](Reader& self, uint64_t row) {
        Batch batch;
        {
          const InterruptibleWithoutGil release;  // A remote row may be long in coming.
          batch = self.shared->read(row);
        }
        return to_dict(batch);
      });
}

void bind_source(nb::module_& module) {
  nb::class_<Source>(module, "Source")
      .def(nb::init<>())
      .def_rw("name", &Source::name)
      .def_rw("weight", &Source::weight)
      .def_rw("key", &Source::key)
      .def_rw("bos", &Source::bos)
      .def_rw("eos", &Source::eos)
      .def_rw("held_eos", &Source::held_eos)
      .def_rw("dealt_by_count", &Source::dealt_by_count)
      .def_rw("holds_out_by_prompt", &Source::holds_out_by_prompt)
      .def_rw("marks_vary", &Source::marks_vary)
      .def_rw("may_spell_marks", &Source::may_spell_marks)
      .def_rw("is_masked", &Source::is_masked)
      .def_rw("has_empty", &Source::has_empty)
      .def("keep_tables_at",
           [](Source& self, const nb::bytes& path) { self.table_path.assign(path.c_str(), path.size()); })
      .def("exclude", [](Source& self, const Handle<IdList>& ids) { self.excluded = ids.shared; })
      .def_rw("keep_records", &Source::keep_records)
      .def("read_records",
           [](Source& self, const Handle<RecordInput>& input, const Handle<RecordEncoder>& encoder) {
             self.input = input.shared;
             self.encoder = encoder.shared;
           })
      .def("follow_history",
           [](Source& self, const std::string& history) {
             if (!self.input) throw StateError("the state lists changed files for a source that has none");
             self.input = with_history(self.input, Json::parse(history));
           })
      .def("read_documents",
           [](Source& self, const Handle<TokenDocuments>& documents, const Holdout& holdout) {
             self.documents = documents.shared;
             self.holdout = holdout;
           });
}

void bind_steps(nb::module_& module) {
  using Place = Handle<Position>;
  nb::class_<Place>(module, "Position")
      .def_prop_ro("row", [](const Place& self) { return self.shared->row; })
      .def_prop_ro("filler_rows", [](const Place& self) { return self.shared->filler_rows; })
      .def_prop_ro("dropped_rows", [](const Place& self) { return self.shared->dropped_rows; })
      .def_prop_ro("end_row", [](const Place& self) { return self.shared->order->end_row(); })
      .def("at_row",
           [](const Place& self, uint64_t row) {
             return Place{std::make_shared<Position>(
                 Position{row, self.shared->filler_rows, 0, self.shared->order->at_row(row)})};
           })
      .def("source_counts", [](const Place& self) { return self.shared->source_counts().dump(); })
      .def_static("from_json",
                  [](const std::string& text) {
                    return Place{std::make_shared<Position>(Position::from_json(Json::parse(text)))};
                  })
      .def("lanes",
           [](const Place& self) {
             std::map<std::string, std::string> lanes;
             const Json all = self.shared->order->to_json();
             for (const auto& [name, lane] : all.as_object()) lanes[name] = lane.dump();
             return lanes;
           })
      .def("after_change", [](const Place& self) {
        auto changed = std::make_shared<Position>(*self.shared);
        changed->order = changed->order->after_change();
        return Place{std::move(changed)};
      });
  nb::class_<Piece>(module, "Piece")
      .def_prop_ro("source", [](const Piece& self) { return self.document.source; })
      .def_prop_ro("epoch", [](const Piece& self) { return self.document.origin.pass; })
      .def_prop_ro(
          "document_id", [](const Piece& self) { return self.document.identity(); }, WithoutGil())
      .def_prop_ro("document_length", [](const Piece& self) { return self.document.full_length(); })
      .def_prop_ro("record",
                   [](const Piece& self) -> std::optional<nb::bytes> {
                     const RawRecord* record = self.document.record;
                     if (record == nullptr) return std::nullopt;
                     return nb::bytes(record->bytes.data(), record->bytes.size());
                   })
      .def_ro("start", &Piece::from)
      .def_ro("length", &Piece::length)
      .def_ro("overlap", &Piece::overlap)
      .def_ro("first", &Piece::first);
  nb::class_<Step>(module, "Step")
      .def_prop_ro("is_end", [](const Step& self) { return self.kind == Step::Kind::kEnd; })
      .def_prop_ro("position", [](const Step& self) { return Place{self.position}; })
      .def("batch", [](const Step& self) { return to_dict(self.batch); })
      .def("records",
           [](const Step& self) { return nb::bytes(self.batch.records.data(), self.batch.records.size()); })
      .def("rows",
           [](const Step& self) {
             std::vector<std::vector<Piece>> rows;
             rows.reserve(self.rows.size());
             for (const Row& row : self.rows) rows.push_back(row.pieces);
             return rows;
           })
      .def("notices", [](const Step& self) {
        std::vector<std::pair<Notice::Kind, nb::str>> notices;
        notices.reserve(self.notices.size());
        for (const Notice& notice : self.notices) notices.emplace_back(notice.kind, to_str(notice.message));
        return notices;
      });
}

}  // namespace

void bind_loader(nb::module_& module) {
  nb::enum_<Notice::Kind>(module, "NoticeKind")
      .value("skipped", Notice::Kind::kSkipped)
      .value("special_text", Notice::Kind::kSpecialText)
      .value("first_repeat", Notice::Kind::kFirstRepeat)
      .value("first_drop", Notice::Kind::kFirstDrop)
      .value("no_documents", Notice::Kind::kNoDocuments)
      .value("narrow_window", Notice::Kind::kNarrowWindow)
      .value("many_too_long", Notice::Kind::kManyTooLong)
      .value("template", Notice::Kind::kTemplate)
      .value("restart", Notice::Kind::kRestart);
  bind_source(module);
  bind_steps(module);
  bind_row_reader(module);
  const nb::class_<LoaderOptions> options(module, "LoaderOptions");
  module.def("loader_options", &make_options, nb::arg("spec"), nb::arg("sources"),
             nb::arg("tokenizer").none());
  module.def("lanes_of_rank", &lanes_of_rank);
  module.def("check_rows", [](const std::string& spec) { row_format(Spec::parse(spec)); });
  nb::class_<LoaderHandle>(module, "Loader")
      .def(
          "__init__",
          [](LoaderHandle* self, const std::string& spec, std::vector<Source> sources,
             const std::optional<Handle<Tokenizer>>& tokenizer, const Handle<Position>& from,
             uint64_t round) {
            LoaderOptions options =
                loader_options(Spec::parse(spec), tokenizer ? tokenizer->shared : nullptr);
            options.sources = std::move(sources);
            options.round = round;
            new (self) LoaderHandle{make_process_bound<Loader>(std::move(options), *from.shared)};
          },
          nb::arg("spec"), nb::arg("sources"), nb::arg("tokenizer").none(), nb::arg("position"),
          nb::arg("round"))
      .def("next", [](LoaderHandle& self) { return next_step(*self.shared); })
      .def("expect_skip", [](LoaderHandle& self, uint64_t steps) { self.shared->expect_skip(steps); })
      .def("locate",
           [](LoaderHandle& self, const Piece& piece) {
             std::string place;
             {
               const ReleasedGil release;
               place = self.shared->options().sources[piece.document.source].locate(piece.document.origin);
             }
             return to_str(place);
           })
      .def("stop", [](LoaderHandle& self) { self.shared->stop(); }, WithoutGil());
}

}  // namespace tokenloom::bindings
