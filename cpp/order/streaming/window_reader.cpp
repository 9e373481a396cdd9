#include "order/streaming/window_reader.hpp"

#include <algorithm>

#include "base/random.hpp"

namespace tokenloom {
namespace {

// A window draws on several splits where it can afford their decoders, of a few megabytes each.
constexpr uint64_t kWindowBytesPerSplit = 8 << 20;
constexpr uint64_t kWindowDocumentsPerSplit = 512;
constexpr uint64_t kMaxOpenSplits = 4;
constexpr uint64_t kBuffersPerTurn = 4;

size_t splits_at_once(const WindowLimits& limits) {
  const uint64_t affordable =
      std::min(limits.bytes / kWindowBytesPerSplit, limits.documents / kWindowDocumentsPerSplit);
  return std::clamp<uint64_t>(affordable, 1, kMaxOpenSplits);
}

void shuffle_records(Window& window, uint64_t key) {
  Random(key).shuffle(std::span(window.records));
  Random(key).shuffle(std::span(window.splits));
}

}  // namespace

WindowReader::WindowReader(std::shared_ptr<const RecordInput> input, const StreamOrder& order,
                           const Cursor& from, size_t buffer_bytes)
    : input_(std::move(input)), order_(order), buffer_bytes_(buffer_bytes), pass_(from.pass) {
  progress_.countdown = order.lane;
  if (from.window) progress_ = *from.window;
  for (OpenSplit& place : std::exchange(progress_.open, {})) add_reading(std::move(place));
}

const LaneShare& WindowReader::share() { return share_ ? *share_ : share_.emplace(*input_, order_, pass_); }

void WindowReader::add_reading(OpenSplit place) {
  Stripe stripe = share().stripe(place.split);
  if (place.split >= input_->split_count() || place.leads.size() != stripe.forks.size()) {
    throw StateError("the state names a file that the source lacks");
  }
  Reading& reading = reading_.emplace_back();
  reading.place = std::move(place);
  reading.stripe = std::move(stripe);
}

std::shared_ptr<WindowStart> WindowReader::snapshot() const {
  auto start = std::make_shared<WindowStart>(progress_);
  for (const Reading& reading : reading_) start->open.push_back(reading.place);
  return start;
}

bool WindowReader::open_next_split() {
  std::optional<OpenSplit> place = share().split_after(progress_.opened, progress_.countdown);
  if (!place) return false;
  ++progress_.opened;
  add_reading(std::move(*place));
  return true;
}

// Decoders that take turns push each other's history out of the CPU's cache, so each runs for a good while.
void WindowReader::read_ahead(Reading& reading, const Workers& workers) const {
  const uint64_t wanted = reading_.size() > 1 ? kBuffersPerTurn * buffer_bytes_ : 1;
  try {
    for (uint64_t bytes = 0; bytes < wanted && !reading.ended;) {
      workers.check_cancelled();
      if (!reading.reader)
        reading.reader = input_->open(reading.place.split, reading.place.position, buffer_bytes_);
      RecordBlock block;
      reading.ended = !reading.reader->read(block);
      for (const RawRecord& record : block.records) bytes += record.bytes.size() + sizeof record;
      if (!reading.ended) reading.ahead.push_back(std::move(block));
    }
  } catch (const DataError&) {
    reading.error = std::current_exception();
    reading.ended = true;
  }
  if (reading.ended) reading.reader.reset();
}

// Moves to this lane's next record of the split, if it has one.
bool WindowReader::find_record(Reading& reading, const Workers& workers) const {
  OpenSplit& place = reading.place;
  while (true) {
    if (reading.next == reading.block.records.size()) {
      if (reading.ahead.empty()) read_ahead(reading, workers);
      if (reading.ahead.empty() && reading.error) std::rethrow_exception(reading.error);
      if (reading.ahead.empty()) return false;
      reading.block = std::move(reading.ahead.front());
      reading.ahead.pop_front();
      reading.next = 0;
    }
    const RawRecord& record = reading.block.records[reading.next];
    if (reading.stripe.owns(place, record)) return true;
    reading.stripe.move_past(place, record);
    ++reading.next;
  }
}

// Returns the record's bytes, as the window's limit and digest count them.
std::string_view WindowReader::take_record(Reading& reading, Window& window) const {
  RawRecord& record = window.records.emplace_back(reading.block.records[reading.next++]);
  window.splits.push_back(static_cast<uint32_t>(reading.place.split));
  reading.stripe.move_past(reading.place, record);
  if (reading.stripe.is_shared()) {
    // Holding whole blocks would hold every other lane's records too.
    auto copy = std::make_shared<const std::string>(record.bytes);
    record.bytes = *copy;
    window.storage.push_back(std::move(copy));
    if (record.beside) {
      auto row = std::make_shared<std::pair<RawRecord, std::string>>(*record.beside, record.beside->bytes);
      row->first.bytes = row->second;
      record.beside = &row->first;
      window.storage.push_back(std::move(row));
    }
  } else if (reading.held != reading.block.storage.get()) {
    reading.held = reading.block.storage.get();
    window.storage.push_back(reading.block.storage);
  }
  // A bad record's bytes are a message, which may change between releases.
  return record.kind == RawRecord::Kind::kBad ? "" : record.bytes;
}

// Takes a record from each open split in turn. Returns false if the pass ended.
bool WindowReader::fill(Window& window, WindowStart& start, const Workers& workers) {
  const size_t at_once = splits_at_once(start.limits);
  uint64_t bytes = 0;
  size_t turn = 0;
  while (window.records.size() < start.limits.documents && bytes < start.limits.bytes) {
    while (reading_.size() < at_once && open_next_split()) {
    }
    if (reading_.empty()) return false;
    if (turn >= reading_.size()) turn = 0;
    Reading& reading = reading_[turn];
    bool has_record = find_record(reading, workers);
    if (has_record) {
      const std::string_view content = take_record(reading, window);
      start.digest = hash_bytes(content, start.digest);
      bytes += content.size();
      // Looking ahead closes a split with its last record, so that no later window has to open it.
      has_record = find_record(reading, workers);
    }
    if (has_record) {
      ++turn;
    } else {
      progress_.countdown = reading.place.countdown;
      reading_.erase(reading_.begin() + static_cast<ptrdiff_t>(turn));
      if (!order_.shuffle && !window.records.empty()) break;
    }
  }
  std::rotate(reading_.begin(), reading_.begin() + static_cast<ptrdiff_t>(std::min(turn, reading_.size())),
              reading_.end());
  return true;
}

// Among many splits, their order is itself a shuffle. Compression hides a source's size, so the records read
// so far speak where the bytes do not.
bool WindowReader::is_narrow(const Window& window) const {
  constexpr uint64_t kFewSplits = 8;
  constexpr uint64_t kManyWindows = 10;
  constexpr uint64_t kManyRecords = 10'000;
  if (input_->split_count() > kFewSplits) return false;
  uint64_t stored = 0;
  for (size_t split = 0; split < input_->split_count(); ++split) stored += input_->stored_bytes(split);
  uint64_t held = 1;
  for (const RawRecord& record : window.records) held += record.bytes.size();
  const uint64_t windows = std::max(window.start->number, stored / order_.lanes / held);
  return stored > 0 && windows >= kManyWindows && windows * window.records.size() >= kManyRecords;
}

std::shared_ptr<const Window> WindowReader::read(const Workers& workers) {
  for (Reading& reading : reading_) reading.held = nullptr;

  const std::shared_ptr<WindowStart> start = snapshot();
  if (start->limits.documents == 0) start->limits = order_.window;
  start->digest = 0;
  progress_.limits = {};
  progress_.digest = 0;

  auto window = std::make_shared<Window>();
  window->pass = pass_;
  window->start = start;
  bool pass_goes_on = true;
  try {
    pass_goes_on = fill(*window, *start, workers);
  } catch (const DataError&) {
    window->error = std::current_exception();
    // Half a window would be shuffled differently from the whole one that a second try may read.
    if (order_.shuffle) window->records.clear();
    start->digest = 0;
    return window;
  }
  if (order_.shuffle) {
    window->is_narrow = pass_goes_on && is_narrow(*window);
    shuffle_records(*window, hash_values(order_.key, Purpose::kWindow, order_.lane, pass_, start->number));
  }
  ++progress_.number;
  progress_.records += window->records.size();
  window->end = snapshot();
  if (!pass_goes_on) {
    ++pass_;
    share_.reset();
    progress_ = {0, 0, 0, progress_.countdown, {}, {}, 0};
    window->next_pass = snapshot();
  }
  return window;
}

}  // namespace tokenloom
