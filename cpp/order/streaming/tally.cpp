#include "order/streaming/tally.hpp"

namespace tokenloom {
namespace {

using Status = RecordOutcome::Status;

constexpr uint64_t kSkipsLogged = 5;
constexpr size_t kWarningsLogged = 32;
// Before the end of a pass, a share is told only once it rests on this many documents.
constexpr uint64_t kDocumentsForShare = 1000;
// A lane's share of a tiny source can be empty by chance, but not this many times per lane in a row.
constexpr uint64_t kBarrenPassesPerLane = 32;

}  // namespace

// For a notice, which is not worth reading a file up to that place to count its lines.
std::string Tally::place_of(uint32_t source, const SourceItem& item) const {
  const Source& from = setup_.sources[source];
  const Origin& origin = item.document.origin;
  return (from.input ? from.input->locate_quickly(origin.split, origin.line) : from.locate(origin)) + ": ";
}

std::string Tally::name_of(uint32_t source) const {
  const std::string name = "source '" + setup_.sources[source].name + "'";
  return setup_.mix.lanes == 1 ? name : "lane " + std::to_string(lane_) + "'s share of " + name;
}

bool Tally::leave_out(uint32_t source, const SourceItem& item, ReadCounts& counts) {
  switch (item.outcome.status) {
    case Status::kHeldOut:
      ++counts.held_out;
      break;
    case Status::kFiltered:
      ++counts.filtered;
      break;
    case Status::kExcluded:
      ++counts.excluded;
      break;
    case Status::kEmpty:
      ++counts.empty;
      break;
    case Status::kBad:
      if (!setup_.mix.skip_bad_records) {
        throw DataError(setup_.sources[source].locate(item.document.origin) + ": " + *item.message +
                        " (on_error: skip would count it and go on)");
      }
      if (counts.skipped++ < kSkipsLogged) {
        notices_.push_back({Notice::Kind::kSkipped, "skipped " + place_of(source, item) + *item.message});
      }
      break;
    case Status::kDocument:
      if (!item.dropped) return false;
      if (counts.dropped_documents++ == 0) {
        notices_.push_back(
            {Notice::Kind::kFirstDrop, "dropped " + place_of(source, item) + "its " +
                                           std::to_string(item.document.full_width()) +
                                           " tokens do not fit a row, or what fits has nothing to train on; "
                                           "stats() counts such documents"});
      }
      counts.dropped_tokens += item.document.full_length();
  }
  count_read(source, item, counts);
  return true;
}

void Tally::count_given(uint32_t source, const SourceItem& item, ReadCounts& counts) {
  const Document& document = item.document;
  if (document.is_excluded) {
    counts.records += !item.outcome.continues;
    ++counts.excluded;
    return;
  }
  count_read(source, item, counts);
  counts.cut_tokens += document.full_length() - document.length;
  counts.cut_documents += document.length < document.full_length() || item.outcome.cut_chars > 0;
  if (document.origin.pass == 0) return;
  // In the first pass, it is an edited file that comes again.
  if (counts.repeated++ == 0 && item.after.pass > 0) {
    notices_.push_back(
        {Notice::Kind::kFirstRepeat, name_of(source) + " has been read through and starts again"});
  }
}

void Tally::count_read(uint32_t source, const SourceItem& item, ReadCounts& counts) {
  counts.records += !item.outcome.continues;
  if (item.narrow_window && !std::exchange(told_of_window_, true)) {
    notices_.push_back(
        {Notice::Kind::kNarrowWindow,
         "source '" + setup_.sources[source].name +
             "' is barely shuffled: it has few files, and a shuffle window holds under a tenth of it. "
             "Unless its records are in random order already, raise shuffle: {documents: " +
             std::to_string(setup_.mix.window.documents) +
             ", bytes: " + std::to_string(setup_.mix.window.bytes) +
             "}, or make it a store with `tokenloom tokenize`, which is shuffled whole"});
  }
  if (item.outcome.status == Status::kBad) return;
  if (item.message) tell_warnings(source, item);
  counts.messages_omitted += item.outcome.messages_omitted;
  counts.reasoning_omitted += item.outcome.reasoning_omitted;
  counts.tool_calls_omitted += item.outcome.tool_calls_omitted;
  counts.tools_omitted += item.outcome.tools_omitted;
  if (item.outcome.status != Status::kDocument) return;
  count_overflow(source, item);
  counts.bytes += item.document.text_bytes;
  counts.tokens += item.document.full_length();
  counts.cut_chars += item.outcome.cut_chars;
  counts.lone_surrogates += item.outcome.lone_surrogates;
  if (!item.outcome.has_special_text) return;
  if (counts.special_text++ == 0) {
    notices_.push_back({Notice::Kind::kSpecialText,
                        place_of(source, item) +
                            "a special token's spelling in the text is kept as text; stats() counts such "
                            "documents, and the tokenizer's special_text: match makes them tokens"});
  }
}

void Tally::tell_warnings(uint32_t source, const SourceItem& item) {
  for (std::string_view rest = *item.message; !rest.empty() && told_warnings_.size() < kWarningsLogged;) {
    const std::string line(rest.substr(0, rest.find('\n')));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    if (told_warnings_.emplace(source, line).second)
      notices_.push_back({Notice::Kind::kTemplate, place_of(source, item) + line});
  }
}

void Tally::count_overflow(uint32_t source, const SourceItem& item) {
  Overflow& overflow = overflows_[source];
  ++overflow.documents;
  // One that a cut left with no loss counts too, since a wider row would keep it.
  if (const uint64_t length = item.document.full_width();
      item.dropped && length > setup_.layout.fit().limit) {
    ++overflow.too_long;
    overflow.longest = std::max(overflow.longest, length);
  }
  if (overflow.too_long > 0 && overflow.documents >= kDocumentsForShare) tell_of_overflow(source);
}

void Tally::tell_of_overflow(uint32_t source) {
  Overflow& overflow = overflows_[source];
  if (100 * overflow.too_long <= overflow.documents || std::exchange(overflow.is_told, true)) return;
  const Fit& fit = setup_.layout.fit();
  const uint64_t percent = (100 * overflow.too_long + overflow.documents / 2) / overflow.documents;
  notices_.push_back({Notice::Kind::kManyTooLong,
                      "source '" + setup_.sources[source].name + "': " + std::to_string(overflow.too_long) +
                          " of the " + std::to_string(overflow.documents) + " documents read so far (" +
                          std::to_string(percent) + "%) were dropped as too long for seq_len " +
                          std::to_string(fit.seq_len) + ". A seq_len of " +
                          std::to_string(overflow.longest + fit.seq_len - fit.limit) + " would keep them"});
}

void Tally::end_pass(uint32_t source, const SourceProgress& progress) {
  check_fertile(source, progress);
  tell_of_overflow(source);
}

void Tally::check_fertile(uint32_t source, const SourceProgress& progress) {
  const MixOptions& options = setup_.mix;
  const ReadCounts& counts = progress.counts;
  // The pass that gave the last document is among the barren ones.
  const uint64_t empty_passes = progress.barren - (progress.documents > 0 ? 1 : 0);
  if (empty_passes <= (options.lanes - 1) * kBarrenPassesPerLane) return;
  std::string message = name_of(source) + " has no document to train on: of " +
                        std::to_string(counts.records) + " records, " + std::to_string(counts.empty) +
                        " were empty, " + std::to_string(counts.skipped) + " bad, " +
                        std::to_string(counts.held_out) + " held out and " +
                        std::to_string(counts.dropped_documents) + " dropped";
  if (counts.dropped_documents > 0) {
    throw DataError(message +
                    " as too long for a row or left with no loss. Raise seq_len, choose another layout or "
                    "overflow, or check that the records have a reply to train on");
  }
  if (counts.filtered > 0) message += "; its `where` left out " + std::to_string(counts.filtered);
  if (counts.excluded > 0) message += "; `exclude` left out " + std::to_string(counts.excluded);
  if (options.lanes > 1 && !options.shuffle) {
    message +=
        ". Without a shuffle, lanes take the records in turn, so a pattern in the data can starve one: "
        "shuffle, or use another number of lanes";
  }
  if (!options.epochs || options.stop != Stop::kEachOnce) {
    throw DataError(message + ". Check its path and field, or remove it");
  }
  if (progress.epochs == 1) notices_.push_back({Notice::Kind::kNoDocuments, std::move(message)});
}

}  // namespace tokenloom
