#include "loader/loader.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "base/process_bound.hpp"
#include "bindings/batch.hpp"

namespace tokenloom::bindings {
namespace {

constexpr std::chrono::milliseconds kSignalCheck{50};

struct LoaderHandle {
  std::shared_ptr<Loader> shared;
};

using LaneStates = std::map<uint64_t, std::optional<std::string>>;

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

Position make_position(uint64_t row, uint64_t filler_rows, const LaneStates& lanes, size_t sources,
                       bool changed) {
  Position position;
  position.row = row;
  position.filler_rows = filler_rows;
  for (const auto& [lane, state] : lanes) {
    position.lanes.push_back(state ? LanePosition::from_json(lane, Json::parse(*state))
                                   : LanePosition::start(lane, sources));
    if (changed) position.lanes.back().restart_at_anchor();
  }
  return position;
}

void bind_options(nb::module_& module) {
  nb::class_<Source>(module, "Source")
      .def(nb::init<>())
      .def_rw("name", &Source::name)
      .def_rw("weight", &Source::weight)
      .def_rw("key", &Source::key)
      .def_rw("bos", &Source::bos)
      .def_rw("eos", &Source::eos)
      .def_rw("held_eos", &Source::held_eos)
      .def_rw("keep_records", &Source::keep_records)
      .def("read_records",
           [](Source& self, const Handle<RecordInput>& input, const Handle<RecordEncoder>& encoder) {
             self.input = input.shared;
             self.encoder = encoder.shared;
           })
      .def("read_documents",
           [](Source& self, const Handle<TokenDocuments>& documents, const Holdout& holdout) {
             self.documents = documents.shared;
             self.holdout = holdout;
           });
  nb::enum_<Stop>(module, "Stop")
      .value("each_once", Stop::kEachOnce)
      .value("first_exhausted", Stop::kFirstExhausted)
      .value("all_exhausted", Stop::kAllExhausted);
  nb::class_<MixOptions>(module, "MixOptions")
      .def_rw("seed", &MixOptions::seed)
      .def_rw("shuffle", &MixOptions::shuffle)
      .def_rw("in_turn", &MixOptions::in_turn)
      .def_rw("by_documents", &MixOptions::by_documents)
      .def_rw("run_length", &MixOptions::run_length)
      .def_rw("epochs", &MixOptions::epochs)
      .def_rw("stop", &MixOptions::stop)
      .def_rw("skip_bad_records", &MixOptions::skip_bad_records)
      .def_rw("lanes", &MixOptions::lanes)
      .def("set_window",
           [](MixOptions& self, uint64_t documents, uint64_t bytes) { self.window = {documents, bytes}; })
      .def("set_transform", [](MixOptions& self, const Handle<DocumentTransform>& transform) {
        self.transform = transform.shared;
      });
  nb::class_<LoaderOptions>(module, "LoaderOptions")
      .def(nb::init<>())
      .def_rw("sources", &LoaderOptions::sources)
      .def_ro("mix", &LoaderOptions::mix)
      .def_rw("max_rows", &LoaderOptions::max_rows)
      .def_rw("round", &LoaderOptions::round)
      .def_rw("batch_size", &LoaderOptions::batch_size)
      .def_rw("rank", &LoaderOptions::rank)
      .def_rw("ranks", &LoaderOptions::ranks)
      .def_rw("drop_last", &LoaderOptions::drop_last)
      .def_rw("threads", &LoaderOptions::threads)
      .def_rw("keep_rows", &LoaderOptions::keep_rows)
      .def("set_format",
           [](LoaderOptions& self, const Handle<RowFormat>& format) { self.format = format.shared; });
}

void bind_steps(nb::module_& module) {
  using Place = Handle<Position>;
  nb::class_<Place>(module, "Position")
      .def_prop_ro("row", [](const Place& self) { return self.shared->row; })
      .def_prop_ro("filler_rows", [](const Place& self) { return self.shared->filler_rows; })
      .def_prop_ro("dropped_rows", [](const Place& self) { return self.shared->dropped_rows; })
      .def("source_counts", [](const Place& self) { return self.shared->source_counts().dump(); })
      .def("lanes", [](const Place& self) {
        std::map<uint64_t, std::string> lanes;
        for (const LanePosition& lane : self.shared->lanes) lanes[lane.lane] = lane.to_json().dump();
        return lanes;
      });
  nb::class_<Piece>(module, "Piece")
      .def_prop_ro("source", [](const Piece& self) { return self.document.source; })
      .def_prop_ro("epoch", [](const Piece& self) { return self.document.origin.pass; })
      .def_prop_ro("document_length", [](const Piece& self) { return self.document.full_length(); })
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
      .value("no_documents", Notice::Kind::kNoDocuments);
  bind_options(module);
  bind_steps(module);
  module.def("lanes_of_rank", &lanes_of_rank);
  module.def("make_position",
             [](uint64_t row, uint64_t filler_rows, const LaneStates& lanes, size_t sources, bool changed) {
               return Handle<Position>{
                   std::make_shared<Position>(make_position(row, filler_rows, lanes, sources, changed))};
             });
  nb::class_<LoaderHandle>(module, "Loader")
      .def("__init__",
           [](LoaderHandle* self, const LoaderOptions& options, const Handle<Position>& from) {
             new (self) LoaderHandle{make_process_bound<Loader>(options, *from.shared)};
           })
      .def("next", [](LoaderHandle& self) { return next_step(*self.shared); })
      .def("expect_skip", [](LoaderHandle& self, uint64_t steps) { self.shared->expect_skip(steps); })
      .def("locate",
           [](LoaderHandle& self, const Piece& piece) {
             std::string place;
             {
               const nb::gil_scoped_release release;
               place = self.shared->options().sources[piece.document.source].locate(piece.document.origin);
             }
             return to_str(place);
           })
      .def("stop", [](LoaderHandle& self) { self.shared->stop(); }, WithoutGil());
}

}  // namespace tokenloom::bindings
