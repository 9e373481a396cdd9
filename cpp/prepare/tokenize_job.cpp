#include "prepare/tokenize_job.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "base/interruption.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

// Small blocks, as tiny files give, are joined up to this.
constexpr size_t kMinChunkBytes = size_t{128} << 10;
// How long earlier tasks may look for an earlier error.
constexpr std::chrono::seconds kGrace{2};

}  // namespace

// Consecutive records of one task.
struct TokenizeJob::Chunk {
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
    size_t record = 0;
    size_t row = 0;
    for (const Stretch& stretch : stretches) {
      while (record < stretch.end_record) row = shards.add(stretch.split, records[record++], encoded, row);
      if (stretch.ends_split) shards.end_split(stretch.split, stretch.split_lines);
    }
    if (error) std::rethrow_exception(error);
    if (last) shards.finish();
  }
};

struct TokenizeJob::OpenTask {
  OpenTask(size_t number, const ShardTask& task, const ShardOptions& options, ShardSequence::Deliver deliver)
      : number(number),
        task(task),
        split(task.split),
        from(task.from),
        shards(number, task, options, std::move(deliver)) {}

  Chunk read() {
    Chunk chunk;
    try {
      for (size_t bytes = 0; bytes < kMinChunkBytes && split < task.end_split;) bytes += read_block(chunk);
    } catch (...) {
      chunk.error = std::current_exception();
    }
    chunk.last = chunk.error || split >= task.end_split;
    return chunk;
  }

  size_t read_block(Chunk& chunk) {
    if (!reader) reader = task.input->open(split, from);
    RecordBlock block;
    if (!reader->read(block)) {
      chunk.stretches.push_back(
          {split, chunk.records.size(), true, std::max(from.line, reader->line_count())});
      chunk.stored_bytes += task.input->stored_bytes(split++) - std::exchange(reported_bytes, 0);
      reader.reset();
      from = {};
      return 0;
    }
    const uint64_t bytes_read = std::min(reader->stored_bytes_read(), task.input->stored_bytes(split));
    chunk.stored_bytes += bytes_read - std::exchange(reported_bytes, bytes_read);
    from = block.records.back().after;
    chunk.storage.push_back(std::move(block.storage));
    chunk.records.insert(chunk.records.end(), block.records.begin(), block.records.end());
    chunk.stretches.push_back({split, chunk.records.size()});
    // A reader's buffer may be far larger than a tiny file's text.
    size_t bytes = kMinChunkBytes / 32;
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
  uint64_t chunks_read = 0;
  uint64_t chunks_written = 0;
  std::map<uint64_t, Chunk> ready;
};

TokenizeJob::TokenizeJob(std::vector<ShardTask> tasks, ShardOptions options, size_t threads)
    : tasks_(std::move(tasks)),
      options_(options),
      max_chunks_(2 * threads + 2),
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
             open_, [&](const OpenTask& open) { return !open.exhausted && open.number < end_task_; });
}

TokenizeJob::OpenTask* TokenizeJob::claim(size_t last_task) {
  if (chunks_ >= max_chunks_) return nullptr;
  OpenTask* shared = nullptr;
  for (OpenTask& open : open_) {
    if (open.reading || open.exhausted || open.number >= end_task_) continue;
    if (open.number == last_task) return &open;
    if (shared == nullptr) shared = &open;
  }
  if (next_task_ >= end_task_) return shared;
  const size_t number = next_task_++;
  return &open_.emplace_back(number, tasks_[number], options_,
                             [this](WrittenShard shard) { written_.push(std::move(shard)); });
}

void TokenizeJob::work() {
  const InterruptionScope interruption([this] {
    const std::lock_guard lock(mutex_);
    if (end_task_ == 0) throw Cancelled();
  });
  std::unique_lock lock(mutex_);
  for (size_t last_task = SIZE_MAX;;) {
    OpenTask* open = nullptr;
    changed_.wait(lock, [&] { return (open = claim(last_task)) != nullptr || !more_to_read(); });
    if (open == nullptr) break;
    last_task = open->number;
    open->reading = true;
    const uint64_t turn = open->chunks_read++;
    ++chunks_;

    lock.unlock();
    Chunk chunk = open->read();
    lock.lock();
    open->reading = false;
    open->exhausted = chunk.last;
    changed_.notify_one();

    lock.unlock();
    chunk.encode(*open->task.encoder);
    lock.lock();
    open->ready.emplace(turn, std::move(chunk));
    if (!open->writing) write_ready(*open, lock);
  }
  changed_.notify_all();
  if (--working_threads_ == 0) written_.end();
}

void TokenizeJob::write_ready(OpenTask& open, std::unique_lock<std::mutex>& lock) {
  open.writing = true;
  while (auto next = open.ready.extract(open.chunks_written)) {
    const Chunk& chunk = next.mapped();
    progress_.stored_bytes += chunk.stored_bytes;
    progress_.records += chunk.records.size();
    progress_.tokens += chunk.encoded.ids.values.size();
    const bool wanted = open.number < end_task_;
    std::exception_ptr error;
    lock.unlock();
    try {
      if (wanted) chunk.write(open.shards);
    } catch (...) {
      error = std::current_exception();
    }
    next = {};
    lock.lock();
    if (error) fail(open.number, std::move(error));
    ++open.chunks_written;
    --chunks_;
    changed_.notify_one();
  }
  open.writing = false;
  if (open.exhausted && open.chunks_written == open.chunks_read) {
    open_.remove_if([&](const OpenTask& other) { return &other == &open; });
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
