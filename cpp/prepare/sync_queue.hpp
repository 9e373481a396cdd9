#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>

#include "base/worker_pool.hpp"
#include "prepare/shard_sequence.hpp"

namespace tokenloom {

// Syncs written shards on threads of its own, so that no tokenizing thread waits for the disk, and hands
// them on in the order given.
class SyncQueue {
 public:
  // Waits while many are queued, since each holds a file descriptor. Throws Cancelled after cancel().
  void push(WrittenShard shard);
  // Nothing more will be pushed.
  void end();
  void cancel();

  // Null if no shard is on the disk in time. Throws DataError for one that could not be synced.
  std::shared_ptr<WrittenShard> take(std::chrono::milliseconds timeout);
  bool drained();

 private:
  struct Entry {
    WrittenShard shard;
    bool settled = false;
    std::exception_ptr error;
  };

  void sync(Entry& entry);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Entry> entries_;
  bool ended_ = false;
  bool cancelled_ = false;
  WorkerPool pool_{8};  // Last, so that its threads end first.
};

}  // namespace tokenloom
