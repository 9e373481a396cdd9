#pragma once

#include <chrono>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "prepare/shard_sequence.hpp"
#include "prepare/sync_queue.hpp"
#include "tokenloom/encoder.hpp"

namespace tokenloom {

// Turns tasks into shards. Each thread reads, tokenizes and writes a task of its own, which keeps the text
// in its cache. When no task is left to start, threads share the open ones: they take turns to read,
// tokenize side by side, and whoever holds the next block in order writes.
class TokenizeJob {
 public:
  struct Progress {
    uint64_t stored_bytes = 0;
    uint64_t records = 0;
    uint64_t tokens = 0;
  };

  // Starts at once.
  TokenizeJob(std::vector<ShardTask> tasks, ShardOptions options, size_t threads);
  ~TokenizeJob();

  // The next shard that is on the disk, for the caller to publish, or null if none comes in time. Each task's
  // come in order. Throws the job's error, after the shards that were written before it.
  std::shared_ptr<WrittenShard> take(std::chrono::milliseconds timeout);
  // Every shard has been taken.
  bool done();
  Progress progress();

  // Does not wait, since threads may be waiting for the host until it closes their channels.
  void cancel();

 private:
  struct Chunk;
  struct OpenTask;

  void join();
  void work();
  OpenTask* claim(size_t last_task);
  bool more_to_read() const;
  void write_ready(OpenTask& open, std::unique_lock<std::mutex>& lock);
  void fail(size_t task, std::exception_ptr error);

  const std::vector<ShardTask> tasks_;
  const ShardOptions options_;
  const size_t max_chunks_;
  SyncQueue written_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<OpenTask> open_;
  size_t next_task_ = 0;
  size_t end_task_;    // Lowered to a task that fails. Earlier ones go on, so the first error is reported.
  size_t chunks_ = 0;  // Read and not yet written.
  size_t working_threads_;
  std::exception_ptr error_;
  std::chrono::steady_clock::time_point give_up_at_;
  Progress progress_;
  std::vector<std::thread> threads_;
};

}  // namespace tokenloom
