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
  Random(key).shuffle(std::span(window.passes));
}

}  // namespace

void Window::keep_only(const std::function<bool(size_t)>& keeps) {
  size_t kept = 0;
  for (size_t i = 0; i < records.size(); ++i) {
    if (!keeps(i)) continue;
    records[kept] = records[i];
    splits[kept] = splits[i];
    if (!passes.empty()) passes[kept] = passes[i];
    ++kept;
  }
  records.resize(kept);
  splits.resize(kept);
  if (!passes.empty()) passes.resize(kept);
}

WindowReader::WindowReader(std::shared_ptr<const RecordInput> input, const StreamOrder& order,
                           const Cursor& from, size_t buffer_bytes)
    : input_(std::move(input)),
      order_(order),
      buffer_bytes_(buffer_bytes),
      queue_(*input_, order, from.pass) {
  WindowStart start;
  start.countdown = order.lane;
  if (from.window) start = *from.window;
  queue_.check(start);
  if (from.taken > 0 || from.part > 0 || !start.taken_before.empty()) taken_ = from.taken;
  go_to(std::move(start));
}

void WindowReader::go_to(WindowStart start) {
  progress_ = std::move(start);
  reading_.clear();
  std::vector<OpenSplit> open = std::exchange(progress_.open, {});
  if (queue_.must_restart(progress_)) return;
  for (OpenSplit& place : open) add_reading(std::move(place));
}

void WindowReader::add_reading(OpenSplit place) {
  Stripe stripe = queue_.stripe(place.split, progress_);
  if (place.leads.size() != stripe.forks.size())
    throw StateError("the state does not fit the source's files");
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
  std::optional<OpenSplit> place = queue_.next(progress_);
  if (!place) return false;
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
        reading.reader =
            input_->open(queue_.in_input(reading.place.split), reading.place.position, buffer_bytes_);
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
  if (queue_.is_outdated(place.split, progress_)) {
    const auto found = stand_ins_.find(place.split);
    if (found == stand_ins_.end()) throw CannotReplay{place.split};
    return reading.given < found->second.count || !found->second.end_split;
  }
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
std::string_view WindowReader::take_record(Reading& reading, Window& window) {
  const bool stands_in = stand_ins_.contains(reading.place.split);
  RawRecord& record =
      window.records.emplace_back(stands_in ? RawRecord() : reading.block.records[reading.next++]);
  ++reading.given;
  window.splits.push_back(static_cast<uint32_t>(reading.place.split));
  if (queue_.has_changed())
    window.passes.push_back(queue_.count_pass(reading.place.split, record, progress_));
  if (stands_in) return {};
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
  WindowShape& shape = start.shape;
  const auto meet = [&](Reading& reading) {
    reading.held = nullptr;
    reading.given = 0;
    reading.number = shape.splits++;
    if (reading.number < WindowShape::kSums) shape.sums.push_back(0);
  };
  std::ranges::for_each(reading_, meet);
  const WindowLimits limits = replayed_records_ ? WindowLimits{*replayed_records_, UINT64_MAX} : start.limits;
  while (window.records.size() < limits.documents && bytes < limits.bytes) {
    while (reading_.size() < at_once && open_next_split()) meet(reading_.back());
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
      shape.sums[reading.number % WindowShape::kSums] += reading.given;
      queue_.close(reading.place, progress_);
      reading_.erase(reading_.begin() + static_cast<ptrdiff_t>(turn));
      if (!order_.shuffle && (!window.records.empty() || !progress_.additions.empty())) break;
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

// It is not known which records come again after a fresh start, only how many.
void WindowReader::count_passes(Window& window) {
  for (uint64_t& pass : window.passes) {
    if (pass > 0 || progress_.owed == 0) continue;
    pass = 1;
    --progress_.owed;
  }
}

std::shared_ptr<const Window> WindowReader::read(const Workers& workers) {
  const std::shared_ptr<Window> window =
      queue_.is_behind(progress_) ? read_across_changes(workers) : read_next(workers);
  if (!window->passes.empty()) {
    for (uint32_t& split : window->splits) split = static_cast<uint32_t>(queue_.in_input(split));
  }
  return window;
}

// Leaves the splits of the window numbered as the queue has them.
std::shared_ptr<Window> WindowReader::read_next(const Workers& workers) {
  // Which split is next depends on the files that there are now, so the start must name it.
  if (!order_.shuffle && !progress_.additions.empty() && reading_.empty()) open_next_split();

  const std::shared_ptr<WindowStart> start = snapshot();
  if (start->limits.documents == 0) start->limits = order_.window;
  start->digest = 0;
  start->shape = {};
  progress_.limits = {};
  progress_.digest = 0;
  progress_.shape = {};
  progress_.taken_before.clear();

  auto window = std::make_shared<Window>();
  window->pass = queue_.pass();
  window->start = start;
  bool pass_goes_on = true;
  try {
    pass_goes_on = fill(*window, *start, workers);
  } catch (const DataError&) {
    window->error = std::current_exception();
    // Half a window would be shuffled differently from the whole one that a second try may read.
    if (order_.shuffle) window->keep_only([](size_t /*record*/) { return false; });
    start->digest = 0;
    start->shape = {};
    return window;
  }
  for (const Reading& reading : reading_) start->shape.unfinished[reading.number] = reading.given;
  if (!stand_ins_.empty()) start->digest = 0;
  if (order_.shuffle) {
    window->is_narrow = pass_goes_on && is_narrow(*window);
    shuffle_records(*window,
                    hash_values(order_.key, Purpose::kWindow, order_.lane, window->pass, start->number));
  }
  count_passes(*window);
  ++progress_.number;
  progress_.records += window->records.size();
  window->end = snapshot();
  if (!pass_goes_on && !queue_.is_behind(progress_)) {
    queue_.start_next_pass(progress_);
    window->next_pass = snapshot();
  }
  return window;
}

}  // namespace tokenloom
