#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/bindings.hpp"
#include "loader/options.hpp"
#include "survey/benchmark_runs.hpp"
#include "survey/forecast.hpp"
#include "survey/sightings.hpp"
#include "survey/sizes.hpp"

namespace tokenloom::bindings {
namespace {

constexpr std::chrono::milliseconds kPatience{50};

template <typename Result>
struct JobHandle {
  std::shared_ptr<Job<Result>> shared;
};

template <typename Work>
auto start(size_t threads, Work work) {
  using Result = std::invoke_result_t<Work, JobControl&>;
  return JobHandle<Result>{std::make_shared<Job<Result>>(threads, std::move(work))};
}

template <typename Result>
void bind_job(nb::module_& module, const char* name) {
  using Self = JobHandle<Result>;
  nb::class_<Self>(module, name)
      .def(
          "wait", [](const Self& self) { return self.shared->wait(kPatience); }, WithoutGil())
      .def("progress", [](const Self& self) { return self.shared->progress(); })
      .def("take", [](Self& self) { return self.shared->take(); })
      .def("cancel", [](Self& self) { self.shared->cancel(); })
      .def("join", [](Self& self) { self.shared.reset(); }, WithoutGil());
}

void bind_matchers(nb::module_& module) {
  const nb::class_<Handle<Matcher>> matcher(module, "Matcher");
  module.def("literal_matcher", [](std::vector<std::string> spellings) {
    return Handle<Matcher>{literal_matcher(std::move(spellings))};
  });
  module.def("sifting_tokenizer", [](const Handle<Tokenizer>& tokenizer, const Handle<Matcher>& matcher) {
    return Handle<Tokenizer>{sifting_tokenizer(tokenizer.shared, matcher.shared)};
  });
  nb::class_<BenchmarkRuns>(module, "BenchmarkRuns")
      .def_prop_ro("matcher", [](const BenchmarkRuns& self) { return Handle<Matcher>{self.matcher}; })
      .def_ro("records", &BenchmarkRuns::records)
      .def_ro("short_records", &BenchmarkRuns::short_records);
  bind_job<BenchmarkRuns>(module, "BenchmarkJob");
  module.def(
      "read_benchmark",
      [](const std::vector<Handle<RecordInput>>& inputs, std::vector<bool> has_header, size_t words,
         const std::optional<Handle<Tokenizer>>& tokenizer, size_t threads) {
        Benchmark benchmark = {{}, std::move(has_header), words, tokenizer ? tokenizer->shared : nullptr};
        for (const auto& input : inputs) benchmark.inputs.push_back(input.shared);
        return start(threads,
                     [benchmark](JobControl& control) { return read_benchmark(benchmark, control); });
      },
      nb::arg("inputs"), nb::arg("has_header"), nb::arg("words"), nb::arg("tokenizer").none(),
      nb::arg("threads"));
}

void bind_search(nb::module_& module) {
  nb::class_<DocumentName>(module, "DocumentName")
      .def(nb::init<uint32_t, uint64_t, uint64_t, uint64_t>())
      .def_ro("source", &DocumentName::source)
      .def_ro("line", &DocumentName::line)
      .def_ro("id", &DocumentName::id);
  nb::class_<Match>(module, "Match")
      .def_ro("document", &Match::document)
      .def_prop_ro("place", [](const Match& self) { return to_bytes(self.place); })
      .def_prop_ro("excerpt", [](const Match& self) { return to_bytes(self.excerpt); });
  nb::class_<Matches>(module, "Matches")
      .def_ro("first", &Matches::first)
      .def_ro("counts", &Matches::counts)
      .def_ro("documents", &Matches::documents)
      .def_ro("text_bytes", &Matches::text_bytes)
      .def_ro("skipped", &Matches::skipped)
      .def_prop_ro("id_count", [](const Matches& self) { return self.ids.size(); })
      .def("ids", [](const Matches& self, size_t first, size_t most) {
        const auto rest = std::span(self.ids).subspan(std::min(first, self.ids.size()));
        return std::vector(rest.begin(), rest.begin() + static_cast<ptrdiff_t>(std::min(most, rest.size())));
      });
  bind_job<Matches>(module, "SearchJob");
  module.def("find_documents", [](std::vector<Source> sources, std::vector<bool> is_sifted,
                                  const Handle<Tokenizer>& tokenizer, const Handle<Matcher>& matcher,
                                  size_t most_listed, bool keeps_ids, bool skips_bad_records,
                                  size_t threads) {
    Search search = {std::move(sources), std::move(is_sifted), tokenizer.shared, matcher.shared, most_listed,
                     keeps_ids,          skips_bad_records};
    return start(threads, [search = std::move(search)](JobControl& control) {
      return find_documents(search, control);
    });
  });
}

void bind_sightings(nb::module_& module) {
  nb::class_<Sightings>(module, "Sightings")
      .def_ro("rows", &Sightings::rows)
      .def_ro("rows_searched", &Sightings::rows_searched)
      .def_ro("is_whole_run", &Sightings::is_whole_run);
  bind_job<Sightings>(module, "SightingsJob");
  module.def("find_rows", [](const LoaderOptions& options, const std::vector<DocumentName>& documents,
                             uint64_t most_rows, uint64_t expected_rows, bool replays) {
    return start(options.threads, [=](JobControl& control) {
      control.total = expected_rows;
      return (replays ? replay_sightings : compute_sightings)(options, documents, most_rows, control);
    });
  });
}

void bind_sizes(nb::module_& module) {
  nb::class_<PartSize>(module, "PartSize")
      .def_ro("records", &PartSize::records)
      .def_ro("extent", &PartSize::extent)
      .def_ro("is_whole", &PartSize::is_whole)
      .def_ro("tokens", &PartSize::tokens)
      .def_ro("used_documents", &PartSize::used_documents)
      .def_ro("used_tokens", &PartSize::used_tokens);
  nb::class_<SourceSample>(module, "SourceSample")
      .def_ro("parts", &SourceSample::parts)
      .def_ro("lengths", &SourceSample::lengths);
  bind_job<std::vector<SourceSample>>(module, "SampleJob");
  module.def("sample_sources", [](const LoaderOptions& options, const std::vector<uint64_t>& limits) {
    return start(options.threads,
                 [=](JobControl& control) { return sample_sources(options, limits, control); });
  });
}

void bind_forecast(nb::module_& module) {
  nb::class_<PassSize>(module, "PassSize")
      .def(nb::init<double, double, std::vector<uint64_t>>())
      .def_ro("documents", &PassSize::documents)
      .def_ro("tokens", &PassSize::tokens);
  nb::class_<Milestone>(module, "Milestone")
      .def_ro("row", &Milestone::row)
      .def_ro("passes", &Milestone::passes);
  nb::class_<Forecast>(module, "Forecast")
      .def_ro("milestones", &Forecast::milestones)
      .def_ro("is_endless", &Forecast::is_endless)
      .def_ro("is_capped", &Forecast::is_capped);
  bind_job<Forecast>(module, "ForecastJob");
  module.def("forecast_run", [](const LoaderOptions& options, const std::vector<PassSize>& sizes) {
    return start(options.threads, [=](JobControl& control) { return forecast_run(options, sizes, control); });
  });
}

}  // namespace

void bind_survey(nb::module_& module) {
  bind_matchers(module);
  bind_search(module);
  bind_sightings(module);
  bind_sizes(module);
  bind_forecast(module);
}

}  // namespace tokenloom::bindings
