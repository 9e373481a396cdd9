#include <algorithm>
#include <chrono>
#include <deque>

#include "base/random.hpp"
#include "order/encoded_document.hpp"
#include "order/streaming/source_stream.hpp"
#include "order/streaming/window_reader.hpp"

namespace tokenloom {
namespace {

// One job for a worker: big enough to hide the hand-over, small enough to stay in its cache.
constexpr size_t kChunkBytes = 384 << 10;
constexpr size_t kChunkRecords = 1024;

// What a run of a window's records became. It lets go of the window, unless the source keeps records.
struct Encoded {
  EncodedRecords records;
  std::vector<Origin> origins;
  std::shared_ptr<const Window> window;
};

struct Chunk {
  std::future<std::shared_ptr<const Encoded>> pending;
  std::shared_ptr<const Encoded> encoded;
  Cursor first;
  size_t size = 0;  // In records.
  size_t next = 0;
  size_t row = 0;     // Of `encoded`, which may have several for a record.
  uint64_t part = 0;  // Rows of the next record that have been taken.
  bool narrow_window = false;
  // Of the window, if this is its last chunk.
  std::shared_ptr<const WindowStart> end;
  std::shared_ptr<const WindowStart> next_pass;
  std::exception_ptr error;
};

std::shared_ptr<const Encoded> encode_chunk(const Source& source, const std::shared_ptr<const Window>& window,
                                            size_t begin, size_t end, uint64_t lane_key) {
  auto encoded = std::make_shared<Encoded>();
  std::vector<uint64_t> keys;
  for (size_t i = begin; i < end; ++i) {
    keys.push_back(hash_values(lane_key, window->pass, window->start->records + i));
    encoded->origins.push_back({window->splits[i], window->records[i].line, window->pass_of(i)});
  }
  encoded->records =
      encode_records(*source.encoder, std::span(window->records).subspan(begin, end - begin), keys);
  if (source.keep_records) encoded->window = window;
  return encoded;
}

// Reads one window ahead, and keeps a few chunks of the current one with the workers.
class TextStream final : public SourceStream {
 public:
  TextStream(const Source& source, const StreamOrder& order, const Cursor& from, ReadAhead ahead,
             Workers& workers)
      : source_(source),
        workers_(workers),
        ahead_(ahead),
        lane_key_(hash_values(order.key, Purpose::kDocument, order.lane)),
        reader_(std::make_shared<WindowReader>(source.input, order, from, ahead.buffer_bytes)),
        resumed_(from),
        parts_to_skip_(from.part),
        next_pass_(from.pass) {}

  void start() override {
    if (!window_ && !next_window_.valid() && !failed_ && next_pass_ < ahead_.passes) read_window();
  }

  void verify() override {
    if (is_resuming()) take_window();
  }

  SourceItem next() override {
    for (; parts_to_skip_ > 0; --parts_to_skip_) {
      if (!next_item().outcome.continues)
        throw StateError("the state is from other data: it lies past a record's last document");
    }
    return next_item();
  }

  bool has_next_at_hand() const override {
    return window_ ||
           std::ranges::any_of(chunks_, [](const Chunk& chunk) { return chunk.next < chunk.size; });
  }

 private:
  bool is_resuming() const { return resumed_.taken > 0 || resumed_.part > 0; }

  SourceItem next_item() {
    while (true) {
      if (chunks_.empty()) submit_chunks();
      Chunk& chunk = chunks_.front();
      if (chunk.next < chunk.size) return take_record(chunk);
      if (chunk.error) std::rethrow_exception(chunk.error);
      Cursor after = {chunk.first.pass + 1, 0, std::move(chunk.next_pass)};
      chunks_.pop_front();
      if (after.window) {
        SourceItem item;
        item.ends_pass = true;
        item.after = std::move(after);
        return item;
      }
    }
  }

  void read_window() {
    next_window_ =
        workers_.reading.submit([reader = reader_, &workers = workers_] { return reader->read(workers); });
  }

  void take_window() {
    if (!next_window_.valid()) read_window();
    window_ = next_window_.get();
    submitted_ = 0;
    if (is_resuming()) skip_to(std::exchange(resumed_, {}));
    failed_ = window_->error != nullptr;
    next_pass_ = window_->pass + (window_->next_pass ? 1 : 0);
    if (!failed_ && next_pass_ < ahead_.passes) read_window();
  }

  void skip_to(const Cursor& cursor) {
    if (window_->starts_anew) parts_to_skip_ = 0;
    const uint64_t taken = window_->lacks_taken ? 0 : cursor.taken;
    const bool too_short = taken > window_->records.size();
    if (too_short && window_->error) std::rethrow_exception(window_->error);
    const bool comparable =
        cursor.window->digest != 0 && window_->start->digest != 0 && !window_->starts_anew;
    if (too_short || (comparable && cursor.window->digest != window_->start->digest)) {
      throw StateError("the state is from other data: the files of source '" + source_.name +
                       "' have the same sizes as when it was saved, but hold other records");
    }
    submitted_ = taken;
  }

  // Waits for a window only when there is no chunk at all.
  void submit_chunks() {
    while (chunks_.size() < ahead_.chunks) {
      if (!window_) {
        const bool ready = next_window_.valid() &&
                           next_window_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
        if (!ready && !chunks_.empty()) return;
        take_window();
      }
      submit_chunk();
    }
  }

  void submit_chunk() {
    const size_t begin = submitted_;
    const size_t limit = std::min(window_->records.size(), begin + kChunkRecords);
    for (size_t bytes = 0; submitted_ < limit && bytes < kChunkBytes; ++submitted_) {
      bytes += window_->records[submitted_].bytes.size();
    }
    Chunk& chunk = chunks_.emplace_back();
    chunk.first = {window_->pass, begin, window_->start};
    chunk.size = submitted_ - begin;
    chunk.narrow_window = window_->is_narrow;
    if (chunk.size > 0) {
      // The future keeps the job, so the job itself must drop the window.
      chunk.pending = workers_.encoding.submit(
          [&source = source_, window = window_, begin, end = submitted_, key = lane_key_]() mutable {
            return encode_chunk(source, std::exchange(window, nullptr), begin, end, key);
          });
    }
    if (submitted_ == window_->records.size()) {
      chunk.end = window_->end;
      chunk.next_pass = window_->next_pass;
      chunk.error = window_->error;
      window_ = nullptr;
    }
  }

  SourceItem take_record(Chunk& chunk) {
    if (!chunk.encoded) {
      submit_chunks();
      chunk.encoded = chunk.pending.get();
    }
    const size_t record = chunk.next;
    const size_t index = chunk.row++;
    const EncodedRecords& records = chunk.encoded->records;
    SourceItem item;
    item.outcome = records.outcomes[index];
    item.narrow_window = chunk.narrow_window;
    chunk.part = item.outcome.continues ? chunk.part + 1 : 0;
    chunk.next += !item.outcome.continues;
    item.after = {chunk.first.pass, chunk.first.taken + chunk.next, chunk.first.window, chunk.part};
    // A resume must not read a used-up window only to skip it.
    if (chunk.next == chunk.size && chunk.end) item.after = {chunk.first.pass, 0, chunk.end};
    if (item.outcome.warning > 0) item.message = {chunk.encoded, &records.errors[item.outcome.warning - 1]};
    if (item.outcome.status == RecordOutcome::Status::kBad)
      item.message = {chunk.encoded, &records.errors[item.outcome.error]};

    Document& document = item.document = document_of(source_, records, index);
    document.storage = chunk.encoded;
    if (chunk.encoded->window) document.record = &chunk.encoded->window->records[chunk.first.taken + record];
    document.origin = chunk.encoded->origins[record];
    return item;
  }

  const Source& source_;
  Workers& workers_;
  const ReadAhead ahead_;
  const uint64_t lane_key_;
  const std::shared_ptr<WindowReader> reader_;
  Cursor resumed_;  // Until the first window is taken.
  uint64_t parts_to_skip_;

  std::future<std::shared_ptr<const Window>> next_window_;
  uint64_t next_pass_;
  bool failed_ = false;
  std::shared_ptr<const Window> window_;  // While some of it is not yet with the workers.
  size_t submitted_ = 0;
  std::deque<Chunk> chunks_;
};

}  // namespace

std::unique_ptr<SourceStream> open_text_stream(const Source& source, const StreamOrder& order,
                                               const Cursor& from, ReadAhead ahead, Workers& workers) {
  return std::make_unique<TextStream>(source, order, from, ahead, workers);
}

}  // namespace tokenloom
