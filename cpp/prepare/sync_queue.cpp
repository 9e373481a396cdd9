#include "prepare/sync_queue.hpp"

#include "tokenloom/error.hpp"

namespace tokenloom {

void SyncQueue::push(WrittenShard shard) {
  constexpr size_t kMaxQueued = 32;
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return cancelled_ || entries_.size() < kMaxQueued; });
  if (cancelled_) throw Cancelled();
  Entry& entry = entries_.emplace_back();
  entry.shard = std::move(shard);
  pool_.submit([this, &entry] { sync(entry); });
}

void SyncQueue::sync(Entry& entry) {
  std::exception_ptr error;
  try {
    if (entry.shard.writer) entry.shard.writer->file().sync();
  } catch (...) {
    error = std::current_exception();
  }
  const std::lock_guard lock(mutex_);
  entry.settled = true;
  entry.error = std::move(error);
  changed_.notify_all();
}

void SyncQueue::end() {
  const std::lock_guard lock(mutex_);
  ended_ = true;
  changed_.notify_all();
}

void SyncQueue::cancel() {
  const std::lock_guard lock(mutex_);
  cancelled_ = true;
  changed_.notify_all();
}

std::shared_ptr<WrittenShard> SyncQueue::take(std::chrono::milliseconds timeout) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, timeout, [this] { return entries_.empty() ? ended_ : entries_.front().settled; });
  if (entries_.empty() || !entries_.front().settled) return nullptr;
  Entry entry = std::move(entries_.front());
  entries_.pop_front();
  changed_.notify_all();
  if (entry.error) std::rethrow_exception(entry.error);
  return std::make_shared<WrittenShard>(std::move(entry.shard));
}

bool SyncQueue::drained() {
  const std::lock_guard lock(mutex_);
  return ended_ && entries_.empty();
}

}  // namespace tokenloom
