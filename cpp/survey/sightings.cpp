#include "survey/sightings.hpp"

#include <algorithm>
#include <mutex>

#include "base/sorting.hpp"
#include "loader/options.hpp"
#include "order/indexed/indexed_order.hpp"
#include "order/indexed/position.hpp"
#include "order/streaming/streaming_order.hpp"

namespace tokenloom {
namespace {

constexpr uint64_t kMostSightings = 10'000'000;

void check_count(uint64_t sightings) {
  if (sightings <= kMostSightings) return;
  throw RecipeError("the documents are in more than " + std::to_string(kMostSightings) +
                    " rows: give a longer --text, or a lower --rows");
}

Sightings with_sorted_rows(Sightings sightings) {
  for (std::vector<uint64_t>& rows : sightings.rows) {
    sort_without_repeats(rows);
  }
  return sightings;
}

class Inversion {
 public:
  Inversion(const OrderSetup& setup, std::span<const DocumentName> documents)
      : setup_(setup),
        documents_(documents),
        run_(IndexedRun::from_start(setup)),
        held_(setup.sources.size()) {}

  Sightings run(uint64_t most_rows, JobControl& control) {
    const Timeline& timeline = run_.timeline();
    const uint64_t end = std::min(most_rows, timeline.end());
    const std::vector<uint64_t> given = timeline.counts_before(end);
    control.total = documents_.size();
    for (size_t first = 0, next = 0; first < documents_.size(); control.done = first = next) {
      const uint32_t source = documents_[first].source;
      while (next < documents_.size() && documents_[next].source == source) ++next;
      find_in_source(source, first, next, given[source]);
    }
    Sightings found = {std::vector<std::vector<uint64_t>>(documents_.size()), end, end == timeline.end()};
    for (std::optional<Stage> stage; count_ > 0;) {
      setup_.workers.check_cancelled();
      stage = timeline.stage_of(stage ? stage->end : 0, stage ? &*stage : nullptr);
      place_in_stage(*stage, found);
    }
    return found;
  }

 private:
  struct Held {
    uint64_t earlier = 0;  // Rows that the source has given before it.
    size_t document = 0;
  };

  // Each row that the inverse names is planned, which has the last word on whether it holds the document.
  void find_in_source(uint32_t source, size_t first, size_t end, uint64_t given) {
    SourceRows& rows = run_.planner().rows(source);
    const uint64_t pass_rows = rows.rows({});
    check_count(given / pass_rows);
    for (uint64_t pass = 0; pass * pass_rows < given; ++pass) {
      for (size_t document = first; document < end; ++document) {
        setup_.workers.check_cancelled();
        const uint64_t index = documents_[document].line;
        for (const uint64_t row : rows.rows_holding(index, pass)) {
          if (pass * pass_rows + row >= given) continue;
          const Row planned = run_.planner().plan(source, rows.locate({pass, 0, row}), setup_.layout).row;
          const auto is_it = [index](const Piece& piece) { return piece.document.origin.line == index; };
          if (std::ranges::none_of(planned.pieces, is_it)) continue;
          held_[source].push_back({pass * pass_rows + row, document});
          check_count(++count_);
        }
      }
    }
    std::ranges::sort(held_[source], std::greater(), &Held::earlier);
  }

  void place_in_stage(const Stage& stage, Sightings& found) {
    const std::vector<uint64_t> given = stage.counts_before(stage.end);
    for (uint32_t source = 0; source < held_.size(); ++source) {
      for (auto& held = held_[source]; !held.empty() && held.back().earlier < given[source];
           held.pop_back()) {
        const uint64_t row = stage.mixture.row_of({source, held.back().earlier - stage.before[source]});
        found.rows[held.back().document].push_back(stage.first + row);
        --count_;
      }
    }
  }

  const OrderSetup& setup_;
  const std::span<const DocumentName> documents_;
  const IndexedRun run_;
  std::vector<std::vector<Held>> held_;  // For each source, latest first.
  uint64_t count_ = 0;                   // Of those.
};

class Replay {
 public:
  Replay(const LoaderOptions& options, std::span<const DocumentName> documents, JobControl& control)
      : options_(options), documents_(documents), control_(control) {
    found_.rows.resize(documents.size());
  }

  // A lane of text keeps all threads busy, and takes the memory of a whole loader. One of stores does
  // neither.
  Sightings run(uint64_t most_rows) {
    found_.rows_searched = most_rows;
    const uint64_t lanes = std::min(options_.mix.lanes, most_rows);
    if (std::ranges::all_of(options_.sources, [](const Source& source) { return !source.input; })) {
      control_.in_parallel(lanes, false, [&](uint64_t lane) { replay_lane(lane, most_rows); });
    } else {
      for (uint64_t lane = 0; lane < lanes; ++lane) replay_lane(lane, most_rows);
    }
    return std::move(found_);
  }

 private:
  void replay_lane(uint64_t lane, uint64_t most_rows) {
    constexpr uint64_t kRowsPerSave = 256;
    OrderSetup setup = order_setup(options_, control_.workers);
    setup.rank = 0;
    setup.ranks = options_.mix.lanes;
    const std::unique_ptr<RowSource> order = options_.mix.indexed
                                                 ? open_indexed_order(setup, nullptr, true)
                                                 : open_streaming_order(setup, nullptr, lane);
    Row row;
    for (uint64_t number = lane, taken = 0; number < most_rows; number += setup.ranks) {
      if (order->plan(number, 1, {&row, 1}) == 0) {  // Only a run of one lane ends.
        found_.rows_searched = number;
        found_.is_whole_run = true;
        return;
      }
      for (const Piece& piece : row.pieces) note(piece.document, number);
      if (++taken % kRowsPerSave != 0) continue;
      order->save();  // Or its counts and notices would pile up.
      order->take_notices();
      control_.done += kRowsPerSave;
    }
  }

  void note(const Document& document, uint64_t row) {
    const DocumentName least = {document.source, document.origin.split, document.origin.line, 0};
    for (auto name = std::ranges::lower_bound(documents_, least); name != documents_.end(); ++name) {
      if (name->source != least.source || name->split != least.split || name->line != least.line) return;
      if (options_.sources[least.source].input && name->id != document.identity()) continue;
      const std::lock_guard lock(mutex_);
      found_.rows[static_cast<size_t>(name - documents_.begin())].push_back(row);
      check_count(++count_);
    }
  }

  const LoaderOptions& options_;
  const std::span<const DocumentName> documents_;
  JobControl& control_;
  std::mutex mutex_;
  Sightings found_;
  uint64_t count_ = 0;
};

}  // namespace

Sightings compute_sightings(const LoaderOptions& options, std::span<const DocumentName> documents,
                            uint64_t most_rows, JobControl& control) {
  const OrderSetup setup = order_setup(options, control.workers);
  return with_sorted_rows(Inversion(setup, documents).run(most_rows, control));
}

Sightings replay_sightings(const LoaderOptions& options, std::span<const DocumentName> documents,
                           uint64_t most_rows, JobControl& control) {
  return with_sorted_rows(Replay(options, documents, control).run(most_rows));
}

}  // namespace tokenloom
