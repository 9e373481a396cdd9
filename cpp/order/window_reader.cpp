#include "order/window_reader.hpp"

#include <algorithm>

#include "base/random.hpp"

namespace tokenloom {
namespace {

// Without a shuffle a window is only a unit of work, and a small one makes resuming cheap.
constexpr WindowLimits kUnshuffledWindow = {4096, 4 << 20};

// A window draws on several splits where it can afford their decoders, of a few megabytes each.
constexpr uint64_t kWindowBytesPerSplit = 8 << 20;
constexpr uint64_t kWindowDocumentsPerSplit = 512;
constexpr uint64_t kMaxOpenSplits = 4;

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

bool stripes_records(const RecordInput& input, bool shuffle, uint64_t lanes) {
  if (lanes == 1) return false;
  if (!shuffle || input.split_count() < lanes) return true;
  // A split of over two lanes' worth would be read by several lanes at once, each in its own pass.
  uint64_t total = 0;
  uint64_t largest = 0;
  for (size_t split = 0; split < input.split_count(); ++split) {
    total += input.stored_bytes(split);
    largest = std::max(largest, input.stored_bytes(split));
  }
  return largest > 2 * total / lanes;
}

WindowReader::WindowReader(std::shared_ptr<const RecordInput> input, const StreamOrder& order,
                           const Cursor& from)
    : input_(std::move(input)),
      order_(order),
      striped_(stripes_records(*input_, order.shuffle, order.lanes)),
      pass_(from.pass) {
  progress_.countdown = order.lane;
  if (from.window) progress_ = *from.window;
  for (const OpenSplit& place : progress_.open) {
    if (place.split >= input_->split_count())
      throw StateError("the state names a file that the source lacks");
    reading_.emplace_back().place = place;
  }
  progress_.open.clear();
}

std::shared_ptr<WindowStart> WindowReader::snapshot() const {
  auto start = std::make_shared<WindowStart>(progress_);
  for (const Reading& reading : reading_) start->open.push_back(reading.place);
  return start;
}

bool WindowReader::open_next_split() {
  const uint64_t count = input_->split_count();
  const uint64_t lanes = order_.lanes;
  uint64_t place = progress_.opened;
  if (!striped_) place = place * lanes + order_.first_place(pass_, count);
  if (place >= count) return false;
  ++progress_.opened;

  OpenSplit& opened = reading_.emplace_back().place;
  opened = {place, {}, striped_ ? progress_.countdown : 0};
  if (order_.shuffle) {
    const uint64_t reader = striped_ ? order_.lane : 0;
    opened.split = Permutation(count, hash_values(order_.key, Purpose::kSplitOrder, pass_, reader))[place];
    const uint64_t rotation = hash_values(order_.key, Purpose::kStripe, pass_, opened.split) % lanes;
    if (striped_) opened.countdown = (order_.lane + rotation) % lanes;
  }
  return true;
}

// Decoders that take turns push each other's history out of the CPU's cache, so each runs for a good while.
void WindowReader::read_ahead(Reading& reading, const Workers& workers) const {
  const uint64_t wanted = reading_.size() > 1 ? kWindowBytesPerSplit : 1;
  try {
    for (uint64_t bytes = 0; bytes < wanted && !reading.ended;) {
      workers.check_cancelled();
      if (!reading.reader) reading.reader = input_->open(reading.place.split, reading.place.position);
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
  for (;; --place.countdown) {
    if (reading.next == reading.block.records.size()) {
      if (reading.ahead.empty()) read_ahead(reading, workers);
      if (reading.ahead.empty() && reading.error) std::rethrow_exception(reading.error);
      if (reading.ahead.empty()) return false;
      reading.block = std::move(reading.ahead.front());
      reading.ahead.pop_front();
      reading.next = 0;
    }
    if (place.countdown == 0) return true;
    place.position = reading.block.records[reading.next++].after;
  }
}

// Returns the record's bytes, as the window's limit and digest count them.
std::string_view WindowReader::take_record(Reading& reading, Window& window) const {
  RawRecord& record = window.records.emplace_back(reading.block.records[reading.next++]);
  window.splits.push_back(static_cast<uint32_t>(reading.place.split));
  reading.place.position = record.after;
  if (striped_) {
    reading.place.countdown = order_.lanes - 1;
    // Holding whole blocks would hold every other lane's records too.
    auto copy = std::make_shared<const std::string>(record.bytes);
    record.bytes = *copy;
    window.storage.push_back(std::move(copy));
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

std::shared_ptr<const Window> WindowReader::read(const Workers& workers) {
  for (Reading& reading : reading_) reading.held = nullptr;

  const std::shared_ptr<WindowStart> start = snapshot();
  if (start->limits.documents == 0) start->limits = order_.shuffle ? order_.window : kUnshuffledWindow;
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
    shuffle_records(*window, hash_values(order_.key, Purpose::kWindow, order_.lane, pass_, start->number));
  }
  ++progress_.number;
  progress_.records += window->records.size();
  window->end = snapshot();
  if (!pass_goes_on) {
    ++pass_;
    progress_ = {0, 0, 0, progress_.countdown, {}, {}, 0};
    window->next_pass = snapshot();
  }
  return window;
}

}  // namespace tokenloom
