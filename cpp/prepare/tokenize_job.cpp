#include "prepare/tokenize_job.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

// Small blocks, as tiny files give, are joined up to this.
constexpr size_t kMinPieceBytes = size_t{128} << 10;
// How long earlier tasks may look for an earlier error.
constexpr std::chrono::seconds kGrace{2};

}  // namespace

// Consecutive records of one task.
struct TokenizeJob::Piece {
  struct Stretch {
    size_t split = 0;
    size_t end_record = 0;
    bool ends_split = false;
    uint64_t split_lines = 0;
  };

  std::vector<std::shared_ptr<const void>> storage;
  std::vector<RawRecord> records;
  std::vector<Stretch> stretches;
  EncodedRecords encoded;
  uint64_t stored_bytes = 0;
  bool last = false;
  std::exception_ptr error;  // Follows the records.

  void encode(const RecordEncoder& encoder) {
    try {
      encoded = encode_records(encoder, records, {});
    } catch (...) {
      stretches.clear();
      error = std::current_exception();
    }
    storage.clear();
  }

  void write(ShardSequence& shards) const {
    size_t row = 0;
    for (const Stretch& stretch : stretches) {
      for (; row < stretch.end_record; ++row) shards.add(stretch.split, records[row], encoded, row);
      if (stretch.ends_split) shards.end_split(stretch.split, stretch.split_lines);
    }
    if (error) std::rethrow_exception(error);
    if (last) shards.finish();
  }
};

// An open task.
struct TokenizeJob::Lane {
  Lane(size_t number, const ShardTask& task, const ShardOptions& options, ShardSequence::Deliver deliver)
      : number(number),
        task(task),
        split(task.split),
        from(task.from),
        shards(number, task, options, std::move(deliver)) {}

  Piece read() {
    Piece piece;
    try {
      for (size_t bytes = 0; bytes < kMinPieceBytes && split < task.end_split;) bytes += read_block(piece);
    } catch (...) {
      piece.error = std::current_exception();
    }
    piece.last = piece.error || split >= task.end_split;
    return piece;
  }

  size_t read_block(Piece& piece) {
    if (!reader) reader = task.input->open(split, from);
    RecordBlock block;
    if (!reader->read(block)) {
      piece.stretches.push_back(
          {split, piece.records.size(), true, std::max(from.line, reader->line_count())});
      piece.stored_bytes += task.input->stored_bytes(split++) - std::exchange(reported_bytes, 0);
      reader.reset();
      from = {};
      return 0;
    }
    const uint64_t bytes_read = std::min(reader->stored_bytes_read(), task.input->stored_bytes(split));
    piece.stored_bytes += bytes_read - std::exchange(reported_bytes, bytes_read);
    from = block.records.back().after;
    piece.storage.push_back(std::move(block.storage));
    piece.records.insert(piece.records.end(), block.records.begin(), block.records.end());
    piece.stretches.push_back({split, piece.records.size()});
    // A reader's buffer may be far larger than a tiny file's text.
    size_t bytes = kMinPieceBytes / 32;
    for (const RawRecord& record : block.records) bytes += record.bytes.size();
    return bytes;
  }

  const size_t number;
  const ShardTask& task;

  // For the thread that set `reading`.
  size_t split;
  ReadPosition from;
  std::unique_ptr<RecordReader> reader;
  uint64_t reported_bytes = 0;  // Of this split.
  // For the thread that set `writing`.
  ShardSequence shards;

  bool reading = false;
  bool writing = false;
  bool exhausted = false;
  uint64_t pieces_read = 0;
  uint64_t pieces_written = 0;
  std::map<uint64_t, Piece> ready;
};

TokenizeJob::TokenizeJob(std::vector<ShardTask> tasks, std::shared_ptr<const RecordEncoder> encoder,
                         ShardOptions options, size_t threads)
    : tasks_(std::move(tasks)),
      encoder_(std::move(encoder)),
      options_(options),
      max_pieces_(2 * threads + 2),
      end_task_(tasks_.size()),
      working_threads_(threads) {
  try {
    for (size_t i = 0; i < threads; ++i) threads_.push_back(start_thread([this] { work(); }));
  } catch (const std::system_error&) {
    join();
    throw RecipeError("cannot start " + std::to_string(threads) + " threads. Give a lower --threads.");
  }
}

TokenizeJob::~TokenizeJob() { join(); }

void TokenizeJob::join() {
  cancel();
  for (std::thread& thread : threads_) thread.join();
}

void TokenizeJob::cancel() {
  written_.cancel();
  const std::lock_guard lock(mutex_);
  if (!error_) error_ = std::make_exception_ptr(Cancelled());
  end_task_ = 0;
  changed_.notify_all();
}

void TokenizeJob::fail(size_t task, std::exception_ptr error) {
  if (task >= end_task_) return;
  if (!error_) give_up_at_ = std::chrono::steady_clock::now() + kGrace;
  end_task_ = task;
  error_ = std::move(error);
}

bool TokenizeJob::more_to_read() const {
  return next_task_ < end_task_ ||
         std::ranges::any_of(
             lanes_, [&](const Lane& lane) { return !lane.exhausted && lane.number < end_task_; });
}

TokenizeJob::Lane* TokenizeJob::claim(size_t last_task) {
  if (pieces_ >= max_pieces_) return nullptr;
  Lane* shared = nullptr;
  for (Lane& lane : lanes_) {
    if (lane.reading || lane.exhausted || lane.number >= end_task_) continue;
    if (lane.number == last_task) return &lane;
    if (shared == nullptr) shared = &lane;
  }
  if (next_task_ >= end_task_) return shared;
  const size_t number = next_task_++;
  return &lanes_.emplace_back(number, tasks_[number], options_,
                              [this](WrittenShard shard) { written_.push(std::move(shard)); });
}

void TokenizeJob::work() {
  std::unique_lock lock(mutex_);
  for (size_t last_task = SIZE_MAX;;) {
    Lane* lane = nullptr;
    changed_.wait(lock, [&] { return (lane = claim(last_task)) != nullptr || !more_to_read(); });
    if (lane == nullptr) break;
    last_task = lane->number;
    lane->reading = true;
    const uint64_t turn = lane->pieces_read++;
    ++pieces_;

    lock.unlock();
    Piece piece = lane->read();
    lock.lock();
    lane->reading = false;
    lane->exhausted = piece.last;
    changed_.notify_one();

    lock.unlock();
    piece.encode(*encoder_);
    lock.lock();
    lane->ready.emplace(turn, std::move(piece));
    if (!lane->writing) write_ready(*lane, lock);
  }
  changed_.notify_all();
  if (--working_threads_ == 0) written_.end();
}

void TokenizeJob::write_ready(Lane& lane, std::unique_lock<std::mutex>& lock) {
  lane.writing = true;
  while (auto next = lane.ready.extract(lane.pieces_written)) {
    const Piece& piece = next.mapped();
    progress_.stored_bytes += piece.stored_bytes;
    progress_.records += piece.records.size();
    progress_.tokens += piece.encoded.ids.values.size();
    const bool wanted = lane.number < end_task_;
    std::exception_ptr error;
    lock.unlock();
    try {
      if (wanted) piece.write(lane.shards);
    } catch (...) {
      error = std::current_exception();
    }
    next = {};
    lock.lock();
    if (error) fail(lane.number, std::move(error));
    ++lane.pieces_written;
    --pieces_;
    changed_.notify_one();
  }
  lane.writing = false;
  if (lane.exhausted && lane.pieces_written == lane.pieces_read) {
    lanes_.remove_if([&](const Lane& other) { return &other == &lane; });
  }
}

std::shared_ptr<WrittenShard> TokenizeJob::take(std::chrono::milliseconds timeout) {
  if (auto shard = written_.take(timeout)) return shard;
  const bool drained = written_.drained();
  const std::lock_guard lock(mutex_);
  if (error_ && (drained || std::chrono::steady_clock::now() >= give_up_at_)) std::rethrow_exception(error_);
  return nullptr;
}

bool TokenizeJob::done() {
  if (!written_.drained()) return false;
  const std::lock_guard lock(mutex_);
  return !error_;
}

TokenizeJob::Progress TokenizeJob::progress() {
  const std::lock_guard lock(mutex_);
  return progress_;
}

}  // namespace tokenloom
